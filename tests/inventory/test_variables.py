"""Which names count as a library's variables, and how they are turned."""

import random
import struct

import pytest
from fixtures import constructed
from fixtures.build import compile_library, record_package

from interferencedoctor.interventions.variants import describe, is_guessed, marked, variables
from interferencedoctor.inventory.machine_code import AArch64
from interferencedoctor.inventory.packages import Packages
from interferencedoctor.inventory.variables import discover
from interferencedoctor.model.host import Environment, Library
from interferencedoctor.model.searches import Tuning
from interferencedoctor.model.trial import PROGRAM, Trial
from interferencedoctor.rules import knobs

NONE_INSTALLED = Packages([], "/nonexistent")
READ = {"KNOBS_BIND", "KNOBS_ENABLE_FORK_SUPPORT", "KNOBS_MAX_THREADS"}


def in_binary(path):
    return discover("knobs", [str(path)], NONE_INSTALLED)


def install(folder, name, files):
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)
    record_package(folder, name, {file: text.encode() for file, text in files.items()})
    return Packages([str(folder)], str(folder))


@pytest.mark.parametrize("flags", ["-O1", "-O2 -s", "-O2 -fno-plt", "-O2 -Wl,-Bsymbolic,-z,now"])
def test_only_constants_that_reach_getenv_count(tmp_path, flags):
    compile_library("knobs.c", tmp_path / "libknobs.so", *flags.split())
    found = in_binary(tmp_path / "libknobs.so")
    assert (set(found.names), found.documented) == (READ, [])


def test_a_damaged_or_missing_object_does_no_harm(tmp_path):
    compile_library("knobs.c", tmp_path / "libknobs.so")
    whole = (tmp_path / "libknobs.so").read_bytes()
    damaged = [b"", b"not an object", whole[:20], whole[: len(whole) // 2]]
    chance = random.Random(0)
    for _ in range(200):
        data = bytearray(whole)
        for place in chance.choices([*range(64), *range(-2000, 0)], k=40):
            data[place] = chance.randrange(256)
        damaged.append(bytes(data))
    for index, data in enumerate(damaged):
        (tmp_path / f"{index}.so").write_bytes(data)
        assert all(name.encode() in whole for name in in_binary(tmp_path / f"{index}.so").names)
    assert in_binary(tmp_path / "missing.so").names == []


def test_aarch64_takes_an_address_in_two_instructions():
    adrp_x0, mov_w1_17, add_x0, bl_back = 0xD0000000, 0x52800221, 0x91048000, 0x97FFFFFC
    code, machine = struct.pack("<4I", adrp_x0, mov_w1_17, add_x0, bl_back), AArch64()
    assert list(machine.references(code, 0x1010, {0x3120})) == [(0x1018, 0x3120)]
    assert list(machine.references(code, 0x1010, {0x3128, 0x2120})) == []
    assert (list(machine.numbers(code)), list(machine.calls(code, 0x1010))) == ([17], [0x100C])
    adrp_x16, ldr_x17 = 0xD0000010, 0xF9400E11
    assert machine.slot_of_stub(struct.pack("<2I", adrp_x16, ldr_x17), 0x1010) == 0x3018


def test_source_counts_where_it_reads_or_documents_a_variable(tmp_path):
    files = {
        "fast/__init__.py": 'count = os.environ.get(\n    "FAST_THREADS", 1)',
        "fast/pool.py": '"""Set the `FAST_SPIN`\n    environment variable."""',
        "fast/include/pool.h": 'bind = std::getenv("FAST_BIND");',
        "fast/errors.py": "TOO_MANY_THREADS = 3\nhome = os.environ['HOME']",
        "fast/children.py": 'os.environ["OTHER_THREADS"] = "1"\nos.getenv("FAST_PINNED")',
        "fast/tests/test_pool.py": 'os.getenv("FAST_TEST_THREADS")',
    }
    packages = install(tmp_path, "fast", files)
    with (tmp_path / "fast-1.0.dist-info" / "METADATA").open("a") as metadata:
        metadata.write("\nTo fork, use the environment variable ``FAST_FORK_SAFE=1``.\n")
    found = discover("fast", [], packages)
    assert set(found.names) == {"FAST_THREADS", "FAST_SPIN", "FAST_BIND", "FAST_FORK_SAFE"}
    assert found.documented == found.names


def test_a_native_half_has_the_variables_that_its_front_documents(tmp_path):
    compile_library("knobs.c", tmp_path / "libknobs.so")
    install(tmp_path, "knobs", {"knobs.py": 'os.getenv("KNOBS_NUMBER_OF_THREADS")'})
    packages = install(tmp_path, "knobs_core", {"_knobs_core.py": ""})
    found = discover("_knobs_core", [str(tmp_path / "libknobs.so")], packages)
    assert found.documented == found.names[:1] == ["KNOBS_NUMBER_OF_THREADS"]
    assert set(found.names[1:]) == READ


def test_every_word_that_the_rules_turn_is_looked_for(tmp_path):
    words = [knobs.THREAD_WORDS, knobs.SPIN_WORDS, knobs.BIND_WORDS, knobs.FORK_WORDS]
    names = {f"FAST_{word}" for word in "|".join(words).split("|")}
    source = "\n".join(f"os.getenv({name!r})" for name in names)
    packages = install(tmp_path, "fast", {"fast.py": source})
    assert set(discover("fast", [], packages).names) == names


def test_support_for_forks_is_turned_on_and_is_a_guess_unless_documented():
    names = ["FAST_FORKLIFT", "FAST_ENABLE_FORK", "FAST_DISABLE_FORK_SAFETY"]
    library = Library(name="fast", title="fast", variables=names, documented_variables=names[:2])
    record = constructed.report(environment=Environment(libraries=[library]))
    turned = knobs.Knobs(record, ["fast"]).fork_support()
    assert [(describe(variant), is_guessed(variant)) for variant in turned] == [
        ("FAST_ENABLE_FORK=1", False),
        ("FAST_DISABLE_FORK_SAFETY=0", True),
    ]


def test_the_table_of_settings_names_a_guess_only_if_it_helped():
    known = variables({"KNOWN_THREADS": "1"})
    idle = marked(variables({"IDLE_THREADS": "1"}), guessed=True)
    helpful = marked(variables({"HELPFUL_THREADS": "1"}), guessed=True)
    trials = [
        Trial(subject=PROGRAM, purpose="settings", interventions=variant)
        for variant in (known + idle, idle, helpful)
    ]
    tuning = Tuning(settings=[known, idle, helpful], best=helpful)
    shown = constructed.shown(constructed.report(command="tune", trials=trials, tuning=tuning))
    assert "KNOWN_THREADS=1, and 1 more" in shown and "HELPFUL_THREADS=1" in shown
    assert "IDLE_THREADS" not in shown
