"""Planning: what a study file expands to, and what is refused before any work starts."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from projects import ROOT, STUDY, write_images, write_study

from shiftcal import InputError
from shiftcal.study.config import Protocol, read_study
from shiftcal.study.planner import plan_study
from shiftcal.study.protocols import expand


def plan(**changes):
    return plan_study(write_study(Path("study.yaml"), **changes))


def stages(plan):
    return Counter(artefact.stage for artefact in plan.artefacts.values())


@pytest.mark.parametrize(
    ("protocol", "domains", "combinations", "sources", "calibration"),
    [
        ({"name": "generalization"}, 4, 12, 4, 2),  # Office-Home
        ({"name": "generalization", "sources": 2}, 6, 60, 15, 3),  # DomainNet
        ({"name": "adaptation"}, 4, 4, 4, 0),  # PACS
        ({"name": "adaptation", "sources": 1, "targets": "a"}, 4, 3, 3, 0),
    ],
)
def test_protocols_expand_as_in_the_papers(protocol, domains, combinations, sources, calibration):
    cases = expand(Protocol(**protocol), dict.fromkeys("abcdef"[:domains], True), None)
    assert len(cases) == combinations
    assert len({tuple(case.source) for case in cases}) == sources
    assert {len(case.calibration) for case in cases} == {calibration}


def test_too_many_combinations_are_refused_before_they_are_listed():
    with pytest.raises(InputError, match="the limit is 1,000"):
        expand(Protocol(name="generalization", sources=30), {str(number): True for number in range(60)}, None)


def test_equal_work_is_planned_once(images):
    methods = ["ts_source", "caligen", "caligen_ts", "caligen_ensemble", "ecl_top_label"]
    both = plan(protocol=["generalization", {"name": "adaptation", "sources": 1}], methods=methods)
    assert stages(both)["backbones"] == 3
    fitted = Counter(a.settings["method"] for a in both.artefacts.values() if a.stage == "fits")
    assert fitted == dict.fromkeys(methods, 6) | {"ts_source": 3}
    assert Counter(job.partition("/")[0] for job in both.jobs)["fit_costly"] == 6


def test_a_change_of_roles_changes_what_a_method_is_fed(images):
    methods = [
        {"method": "caligen", "roles": {"source": None}},
        {"method": "transcal", "roles": {"target": "calibration"}},
        {"method": "ts_source", "roles": {"source": "oracle"}},
    ]
    protocol = {"name": "generalization", "combinations": {"source": "a", "calibration": "b", "target": "c"}}
    made = plan(protocol=protocol, methods=methods)
    roles = {a.settings["method"]: a.settings["roles"] for a in made.artefacts.values() if a.stage == "fits"}
    assert roles["caligen"] == {"calibration": [("b", "small")]}
    assert roles["transcal"]["target"] == [("b", "small")]
    assert [row["oracle"] for row in made.product.settings["rows"]] == [False, False, True]


def test_keys_ignore_spelling_labels_and_where_the_data_lies(images, monkeypatch):
    def ids(**changes):
        return [name for name in plan(**changes).artefacts if not name.startswith("tables/")]

    plain = ids(methods=["utdc"])
    assert ids(methods=[{"method": "utdc", "settings": {"bins": 15.0}, "label": "UTDC"}]) == plain
    monkeypatch.setenv("SHIFTCAL_DATA", str(images.rename("moved")))
    assert ids(methods=["utdc"]) == plain
    assert ids(methods=["utdc"], backbones=STUDY["backbones"] | {"precision": "float32"}) != plain


def test_yaml_as_people_type_it(workspace):
    text = "data: {folder: x, classes: [0, 1, no]}\r\nprotocol: adaptation\r\nmethods: ts\r\n"
    Path("my study.yaml").write_text(text + "backbones: {architecture: lenet5, learning_rate: 1e-3}", "utf-8-sig")
    study = read_study(Path("my study.yaml"))
    assert (study.name, study.data.classes, study.backbones[0].learning_rate) == ("my study", ["0", "1", "no"], 1e-3)
    Path("twice.yaml").write_text(text + "methods: utdc")
    with pytest.raises(InputError, match=r"line 4.*duplicate key"):
        read_study(Path("twice.yaml"))


def data(**changes):
    return {"data": STUDY["data"] | changes}


def backbone(**changes):
    return {"backbones": STUDY["backbones"] | changes}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, 'study.yaml: unknown key "seed". Did you mean "seeds"?'),
        (backbone(epoch=3), 'backbones[0]: unknown key "epoch". Did you mean "epochs"?'),
        (backbone(epochs="many"), "backbones[0].epochs: Input should be a valid integer"),
        (backbone(architecture="resnet81"), 'backbones[0]: unknown architecture "resnet81". Did you mean'),
        (backbone(pretrained=True), '"lenet5" has no pretrained weights'),
        (backbone(frozen=True), "a frozen body needs weights"),
        (backbone(checkpoint="gone.pt"), "backbones[0].checkpoint: there is no file gone.pt"),
        (backbone(objective="ts"), 'unknown objective "ts"'),
        (data(image_size=8), "cannot take 8 px images"),
        (data(image_size=5000), "data.image_size: Input should be less than or equal to 1024"),
        (data(folder="nowhere"), "data.folder: there is no folder nowhere"),
        (data(folder="data/images/a"), "The layout is <folder>/<domain>/<class>/<image>"),
        (data(domains=["a", "C"]), 'data.domains: unknown domain "C". Did you mean "c"?'),
        (data(exclude="a/cat/99.png"), 'exclude lists "a/cat/99.png"'),
        (data(classes=["cat", "dog"]), '"a" has the class "owl"'),
        ({"protocol": None}, "protocol: this key is required"),
        ({"protocol": "generalisation"}, "'generalization' or 'adaptation'"),
        ({"protocol": {"name": "adaptation", "sources": 3}}, "Use fewer sources"),
        ({"protocol": {"name": "adaptation", "combinations": {"source": "a", "target": "a"}}}, "two parts"),
        ({"methods": ["ts", "utdc", "caligen"]}, 'methods[2]: "caligen" needs at least one calibration domain, but'),
        ({"protocol": "generalization", "methods": "pseudocal"}, '"pseudocal" needs unlabelled target inputs'),
        ({"protocol": "generalization", "methods": "drl"}, '"drl" needs unlabelled target inputs'),
        ({"methods": {"method": "utdc", "settings": {"bin": 3}}}, 'methods[0]: "utdc": unknown setting "bin"'),
        ({"methods": {"method": "ts_source", "roles": {"source": "target"}}}, "which has no labels"),
        ({"methods": {"method": "ts_source", "roles": {"train": "source"}}}, 'does not use the role "train"'),
        ({"methods": {"method": "ts", "roles": {"source": None}}}, "is left with no data"),
        ({"methods": ["utdc", {"method": "utdc", "settings": {"bins": 3}}]}, "Give each its own label"),
        ({"methods": "no_such_module:Thing"}, 'cannot import "no_such_module:Thing"'),
        ({"methods": "ecl_end_to_end"}, "methods[0]: its warm-up would take all 12 steps"),
        ({"evaluation": {"metrics": "ECE"}}, 'Did you mean "ece"?'),
        ({"tables": {"name": "t", "metric": "nll"}}, 'tables[0]: unknown metric "nll"'),
        ({"tables": {"name": "t", "metric": "ece", "where": {"label": "utcd"}}}, 'Did you mean "utdc"?'),
        ({"methods": "ts", "tables": {"name": "t", "metric": "improvement_ratio"}}, 'against "ts_source"'),
        ({"name": "store"}, "another name"),
        ({"name": "../up"}, "names a file"),
    ],
)
def test_mistakes_in_a_study_name_their_place_and_remedy(images, shiftcal, changes, message):
    assert message in shiftcal("run", write_study(Path("study.yaml"), **changes), "-n", fails=True)
    assert not Path("results").exists()


@pytest.mark.parametrize(("spelling", "message"), [("Dog", '"c" spells it "Dog"'), ("dogs", "['dogs'] where")])
def test_domains_that_spell_a_class_differently_are_refused(images, spelling, message):
    (images / "c/dog").rename(images / "c" / spelling)
    with pytest.raises(InputError) as refusal:
        plan()
    assert message in str(refusal.value)


def test_a_class_may_be_missing_from_a_domain_but_an_image_may_not_lack_one(images):
    shutil.rmtree(images / "c/dog")
    assert plan().product.settings["inventory"]["classes"] == ["cat", "dog", "owl"]
    (images / "a/cat/0.png").rename(images / "a/0.png")
    with pytest.raises(InputError, match=r"a/0\.png has no class"):
        plan()


def test_an_exclusion_changes_its_own_domain_alone(images):
    rows = [f"images/{path.relative_to(images)},{path.parent.name},{path.parts[-3]}" for path in images.rglob("*.png")]
    Path("data/list.csv").write_text("\n".join(["path,label,domain", *rows]))
    for source, name, left in (
        ({"folder": "data/images"}, "c/cat/", 40),
        ({"csv": "data/list.csv"}, "images/c/cat/0.png", 59),
    ):
        whole, less = (plan(data=source | {"image_size": 16} | change).artefacts for change in ({}, {"exclude": name}))
        assert [less[i].settings["images"] for i in less.keys() - whole.keys() if i.startswith(("data", "back"))] == [
            left
        ]


def test_numbered_classes_are_in_a_known_order(workspace):
    rows = [f"{name}/{label}/0.png,{label},{name}" for name in "ac" for label in range(11)]
    write_images(Path("data/images"), "ac", list(map(str, range(11))), each=1)
    Path("data/images/list.csv").write_text("\n".join(["path,label,domain", *rows]))
    listed = plan(data={"csv": "data/images/list.csv", "image_size": 16})
    assert listed.product.settings["inventory"]["classes"] == list(map(str, range(11)))
    Path("mine.pt").touch()
    with pytest.raises(InputError, match="List them in order"):
        plan(**backbone(checkpoint="mine.pt"))


def test_the_shipped_studies_plan(workspace, monkeypatch):
    assert stages(plan_study(ROOT / "config/config.yaml"))["backbones"] == 8
    write_images(workspace / "pacs", ["art_painting", "cartoon", "photo", "sketch"], each=2)
    monkeypatch.setenv("SHIFTCAL_DATA", "pacs")
    pacs = plan_study(ROOT / "config/studies/pacs-generalization-cpu.yaml")
    assert stages(pacs)["backbones"] == 4
    assert stages(plan_study(ROOT / "config/studies/pacs-adaptation-cpu.yaml"))["backbones"] == 4
    assert sum(row["label"] == "caligen" for row in pacs.product.settings["rows"]) == 12


def test_init_writes_a_study_that_plans_and_never_overwrites(images, shiftcal):
    shiftcal("init")
    assert "3 combinations, 3 backbones" in shiftcal("run", "--dry-run")
    assert "left as it is" in shiftcal("init", fails=True)
