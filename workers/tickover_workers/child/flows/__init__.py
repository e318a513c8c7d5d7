"""The operator's code in a flow: functions and runners."""
