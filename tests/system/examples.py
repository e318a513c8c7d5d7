"""Puts a shipped example in a running system. Only its addresses and its clock are changed."""

import shutil

from tests.paths import ROOT

EXAMPLES = ROOT / "examples"


def copy_example(system, name, *replacements, minute):
    shutil.copytree(EXAMPLES / name, system.folder, dirs_exist_ok=True)
    config = (EXAMPLES / name / "tickover.toml").read_text()
    for old, new in [("http://localhost:11434/v1", "$MODEL_URL"), *replacements]:
        assert old in config
        config = config.replace(old, new)
    system.configure(config + f'\n[clock]\nsecond = "200ms"\nminute = "{minute}"\nhour = "5000w"\n')
