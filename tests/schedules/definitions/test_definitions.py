import tomllib

import pytest
from pydantic import ValidationError

from tickover_schedules.definitions.fields import dotted, explain
from tickover_schedules.definitions.namespace import Definitions

MODEL = '[models.default]\nbase_url = "http://localhost:1/v1"\nname = "m"\n'
AGENT = '[agents.ops]\ninstructions = "Work."\n'
OTHER = '[models.other]\nbase_url = "http://localhost:2"\nname = "o"\n'
PRICE = "price = { input = 1, output = 2 }\n"


def define(text):
    return Definitions.model_validate(tomllib.loads(text))


def ops(settings=""):
    return define(MODEL + AGENT + settings).agents["ops"]


def problems(text):
    with pytest.raises(ValidationError) as caught:
        define(text)
    return "\n".join(f"{dotted(place)}: {why}" for place, why in explain(caught.value))


def test_only_a_model_and_instructions_are_required():
    definitions = define(MODEL + AGENT)
    agent = definitions.agents["ops"]
    assert (definitions.namespace, definitions.store.keep) == ("tickover", 7 * 86400)
    assert (agent.concurrency, agent.timeout, agent.max_attempts, agent.max_turns) == (4, 600, 3, 25)
    assert (agent.tools, agent.queue) == (("memory", "tasks"), "default")
    levels = ["second", "minute", "hour", "day"]
    assert [agent.level(level).context for level in levels] == [1000, 4000, 16000, 64000]
    assert [definitions.clock.period(level) for level in levels] == [1000, 60_000, 3_600_000, 86_400_000]


def test_the_only_model_is_the_default_whatever_its_name():
    assert define(OTHER + AGENT).agents["ops"].model == "other"


def test_a_runner_needs_no_model():
    assert define(AGENT + 'runner = "shop:run"').agents["ops"].runner == "shop:run"


def test_the_whole_endpoint_may_be_pasted_as_the_base_url():
    pasted = MODEL.replace("http://localhost:1/v1", "HTTP://localhost:1/v1/chat/completions/")
    assert define(pasted).models["default"].base_url == "http://localhost:1/v1"


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ('timezone = "europe/berlin"', 'timezone = "Europe/Berlin"'),
        ('timezone = "America/New York"', 'timezone = "America/New_York"'),
        ('active = "8am \u2013 8:30 PM"', 'active = "08:00-20:30"'),
        ('active = "18:00 to 24:00"', 'active = "18:00-00:00"'),
        ('day.at = "9:00"', 'day.at = "09:00"'),
        ("day.at = 09:00:00", 'day.at = "09:00"'),
        ('day.at = "12am"', 'day.at = "00:00"'),
        ('day.cron = "@Daily"', 'day.cron = "0 0 * * *"'),
        ('day.cron = "0 22-2 * * Fri-Mon"', 'day.cron = "0 22,23,0,1,2 * * 5,6,0,1"'),
        ('day.cron = "50-10/10 9,22-2/2 * * sat-sun"', 'day.cron = "50,0,10 9,22,0,2 * * 6,0"'),
        ('day.cron = "58-0 0 9 30-2 nov-feb 7-1"', 'day.cron = "58,59,0 0 9 30,31,1,2 11,12,1,2 0,1"'),
        ('hour.wake = "ALWAYS"', 'hour.wake = "always"'),
        ('tools = "Shell"', 'tools = ["shell"]'),
        ('sandbox = "Off"', 'sandbox = "off"'),
        ('network = "Yes"', "network = true"),
        ('budget = { calls = "5", per = "Month" }', 'budget = { calls = 5, per = "month" }'),
    ],
)
def test_other_spellings_mean_the_same(typed, clean):
    assert ops(typed) == ops(clean)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("concurency = 2", "agents.ops.concurency: Unknown key. Did you mean 'concurrency'?"),
        ("hour.probes = []", "agents.ops.hour.probes: Unknown key."),
        ("concurrency = 0", "agents.ops.concurrency: It must be greater than or equal to 1."),
        ("max_turns = true", "agents.ops.max_turns: It must be a number"),
        ("timeout = 0", "agents.ops.timeout: It must be at least 1 ms."),
        ("memory_limit = 512", "Give a unit"),
        ('model = "Default"', "There is no model named 'Default'. Did you mean 'default'?"),
        ('day.model = "big"', "agents.ops.day.model: There is no model named 'big'"),
        ('deliver = ["team"]', "Add a [sinks.team] table."),
        ('day.flow = "digest"', "agents.ops.day.flow: There is no flow named 'digest'"),
        ('delegates = ["opps"]', "Did you mean 'ops'?"),
        ('tools = ["mcp:github"]', "Add a [mcp.github] table."),
        ('tools = ["shel"]', "agents.ops.tools[0]: 'shel' is not a tool group. Did you mean 'shell'?"),
        ('tools = ["read_file"]', "comes with the group 'files'"),
        ('approve = ["shell"]', "agents.ops.approve: The agent has no tool named 'shell'"),
        ("budget = { usd = 5 }", "agents.ops.budget.usd: A budget in money needs prices"),
        ("task_budget = { usd = 5 }", "agents.ops.task_budget.usd: A budget in money needs prices"),
        ('budget = { per = "day" }', "It limits nothing."),
        ('budget = { calls = 1, per = "week" }', "It must be 'hour', 'day' or 'month'."),
        ('timezone = "Berlin"', "Did you mean 'Europe/Berlin'?"),
        ('timezone = "../x"', "is not a time zone"),
        ('active = "9-5"', "is not a span of hours"),
        ('active = "09:00-09:00"', "ends when it starts"),
        ('day.at = "25:00"', "is not a time of day"),
        ('day.cron = "0 9 * *"', "is not a cron expression"),
        ('day.cron = "0 0 30 2 *"', "agents.ops.day.cron"),
        ('day = { at = "09:00", cron = "0 9 * * *" }', "agents.ops.day: It sets at and cron"),
        ("second.probes = [{ urgent = true }]", "probes[0]: Set exactly one of http, files"),
        ('second.probes = [{ http = "localhost:80" }]', "probes[0].http: It must be a URL"),
        ('second.probes = [{ command = "date", select = "a[" }]', "neither a CSS selector"),
        ('second.probes = [{ tail = "a.log", select = "a" }]', "select: It is for http, command, call"),
        ('second.probes = [{ tail = "*.log" }]', "one file, not a pattern"),
        ('second.probes = [{ http = "http://a:b@c", token_env = "T" }]', "Keep one of the two"),
        ('second.probes = [{ command = "date", match = "(" }]', "not a regular expression"),
        ('hosts = ["https://example.com/"]', "is not a host"),
        ('[flows.ops]\nkind = "swarm"\nagents = ["ops"]', "flows.ops: An agent has this name too."),
        ('[flows.team]\nkind = "swarm"\nagents = ["nobody"]', "flows.team.agents[0]"),
        ('[agents."my agent"]\ninstructions = "x"', "is not a valid name"),
        ("[agents.mute]", "agents.mute.instructions: This key is required."),
        ("[sinks.team]", "sinks.team: Set exactly one of webhook"),
        ("[mcp.github]", "mcp.github: Set exactly one of command and url."),
        (
            'tools = "mcp:a"\n[mcp.a]\nurl = "http://localhost"\ntoken_env = "A"',
            "env: The MCP server 'a' needs A",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_fix(settings, message):
    assert message in problems(MODEL + AGENT + settings)


def test_fallbacks_must_exist_and_not_go_in_a_circle():
    assert "no model named 'other'" in problems(MODEL + 'fallback = "other"')
    circle = problems(MODEL + 'fallback = "other"\n' + OTHER + 'fallback = "default"')
    assert (
        circle
        == "models.default.fallback: The fallbacks go in a circle: default -> other -> default. Remove one."
    )


def test_a_money_budget_needs_a_price_on_each_model_that_may_be_called():
    budget = "budget = { usd = 5 }\n"
    assert define(budget + MODEL + PRICE + OTHER + AGENT).budget.usd == 5
    assert "'other' has none" in problems(budget + MODEL + PRICE + 'fallback = "other"\n' + OTHER + AGENT)
    assert "'other' has none" in problems(budget + MODEL + PRICE + OTHER + AGENT + 'day.model = "other"')


@pytest.mark.parametrize("key", ["api_key", "api_key_env"])
def test_a_misplaced_secret_is_not_repeated_in_the_error(key):
    message = problems(MODEL + f'{key} = "sk-very-secret"')
    assert "api_key_env" in message
    assert "very-secret" not in message


TEMPLATE = """
timezone = "${zone}"
deliver = ["${team}"]
second.probes = [{ http = "${url}/health" }, { command = "ls ${HOME}/${url}" }]
"""


def test_a_template_is_checked_once_it_is_filled():
    definitions = define(MODEL + AGENT + TEMPLATE)
    template = definitions.agents["ops"]
    assert template.unfilled() == {"zone", "team", "url"}

    agent = template.fill({"zone": "asia/tokyo", "team": "nobody", "url": "http://shop"})
    assert (agent.timezone, agent.unfilled(), agent.placeholders()) == ("Asia/Tokyo", set(), {"HOME"})
    assert [probe.target for probe in agent.second.probes] == ["http://shop/health", "ls ${HOME}/http://shop"]
    assert [place for place, _ in definitions.problems_of("eu", agent)] == [("agents", "eu", "deliver")]
    with pytest.raises(ValidationError, match="not a time zone"):
        template.fill({"zone": "Atlantis"})


def test_a_value_is_not_filled_in_again():
    agent = ops('minute.prompt = "${a} ${b}"').fill({"a": "${b}", "b": "\\1"})
    assert agent.minute.prompt == "${b} \\1"
