import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickover_schedules.definitions.agents import Agent
from tickover_workers.child.skills import discover

SOUND = "---\nname: refunds\ndescription: Give money back.\n---\n# Refunds\n\n---\nBe kind.\n"


def found(project, text=SOUND, file="skills/refunds/SKILL.md", **settings):
    (project / file).parent.mkdir(parents=True, exist_ok=True)
    (project / file).write_bytes(text if isinstance(text, bytes) else text.encode())
    return discover(project, "ops", Agent(**{"instructions": "Work.", "skills": "skills", **settings}))


@pytest.mark.parametrize(
    "text",
    [
        SOUND,
        SOUND.replace("\n", "\r\n").encode("utf-8-sig"),
        SOUND.encode("utf-16"),
        "\n" + SOUND.replace("---\n", "--- \n", 2),
        SOUND.replace("Give money", ">\n  Give\n  money"),
        SOUND.replace("name:", "license: MIT\nallowed-tools: Bash(git:*) Read\nmetadata:\n  v: 1.0\nname:"),
    ],
)
def test_a_skill_is_read_however_it_was_saved(tmp_path, text):
    catalog = found(tmp_path, text)
    skill = catalog.skills["refunds"]
    assert (skill.description, skill.body) == ("Give money back.", "# Refunds\n\n---\nBe kind.")
    assert catalog.broken == catalog.doubts == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"text": "# Refunds"}, "must begin with"),
        ({"text": SOUND.replace("Give", "Use when: give")}, "line 3: this is not valid YAML"),
        ({"text": SOUND.replace("Give money back.", "")}, "`description: ...`"),
        ({"text": SOUND.replace("refunds", "[a, b]")}, "`name: ...`"),
        ({"text": SOUND.replace("refunds", "[" * 5000 + "]" * 5000)}, "not valid YAML"),
        ({"text": SOUND + "x" * (1 << 20)}, "limit of 1 MiB"),
        ({"file": "skills/refunds/skill.md"}, "exactly SKILL.md"),
        ({"file": "SKILL.md", "skills": "."}, "project's own files"),
        ({"workspace": "skills"}, "in the workspace"),
    ],
)
def test_a_broken_skill_is_left_out_with_its_cause(tmp_path, change, said):
    catalog = found(tmp_path, **change)
    [problem] = catalog.broken
    assert (said in problem, catalog.skills) == (True, {}), problem


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("refunds", "Re_funds", "lower-case"), ("refunds", "2048", "its folder"), ("Give", "x" * 1024, "1,024")],
)
def test_a_harmless_departure_from_the_specification_is_only_a_doubt(tmp_path, old, new, said):
    catalog = found(tmp_path, SOUND.replace(old, new))
    assert (said in catalog.doubts[0], len(catalog.skills)) == (True, 1)


def test_one_skill_may_be_named_twice_but_two_may_not_share_a_name(tmp_path):
    assert found(tmp_path, skills=["skills", "skills/refunds"]).broken == []
    assert "both named 'refunds'" in found(tmp_path, file="skills/team/refunds/SKILL.md").broken[0]


def test_a_folder_may_be_a_link_but_its_file_may_not_lead_out(tmp_path):
    found(tmp_path, file="shared/refunds/SKILL.md")
    (tmp_path / "skills/other").mkdir(parents=True)
    (tmp_path / "skills/refunds").symlink_to(tmp_path / "shared/refunds")
    (tmp_path / "skills/other/SKILL.md").symlink_to(tmp_path / "shared/refunds/SKILL.md")
    catalog = found(tmp_path)
    assert catalog.skills["refunds"].folder == tmp_path / "shared/refunds"
    assert "within its folder" in catalog.broken[0]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.text("name:description -\n\t[{&*!?|>'\"\\ud8", max_size=40))
def test_any_front_matter_is_either_read_or_reported(tmp_path_factory, front_matter):
    catalog = found(
        tmp_path_factory.getbasetemp() / "any-skill", f"---\nname: refunds\n{front_matter}\n---\n"
    )
    assert len(catalog.skills) + len(catalog.broken) == 1
