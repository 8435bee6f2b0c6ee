"""What goes wrong while people write and edit their own model."""

import pytest

import mabsa
from orchestrator.workflows.export import export_cell
from tests.support import ROOT
from trials.errors import InputError
from trials.experiment.predictor import Predictor
from trials.plugins.plugin import format_plugin_error
from trials.storage.files import read_json, write_json

EXAMPLE = (ROOT / "docs" / "examples" / "own_model.py").read_text()


@pytest.mark.parametrize(("line", "cause"), [("math.sqrt(-1)", "ValueError"), ("math.sqrt(", "'\\(' was never closed")])
def test_a_fault_in_loading_names_its_line(runner, tmp_path, line, cause):
    (tmp_path / "mine.py").write_text(f"import math\n{line}\n")
    with pytest.raises(InputError, match=rf"mine\.py, line 2: {cause}"):
        runner.plan("model=bert", f"plugins={tmp_path}/mine.py")


@pytest.mark.parametrize("call", ['setup.width("grid")', 'example.stored("grid")'])
def test_a_feature_that_the_recipe_lacks_is_named_with_the_line_that_reads_it(runner, tmp_path, call):
    (tmp_path / "mine.py").write_text(EXAMPLE.replace(call, call.replace("grid", "patches")))
    plan = runner.plan("model=gated", f"plugins={tmp_path}/mine.py")
    with pytest.raises(InputError) as error:
        runner.start(*runner.prepare(plan))
    line = EXAMPLE.partition(call)[0].count("\n") + 1
    assert f"mine.py, line {line}: the model reads 'patches', which its recipe" in format_plugin_error(
        error.value, plan.registry.plugins
    )


def test_an_export_says_when_its_plugin_has_changed(runner, tmp_path, capsys):
    plugin = tmp_path / "mine.py"
    plugin.write_text(EXAMPLE)
    runner.finish(runner.run("model=gated", f"plugins={plugin}", "train.epochs=1", "train.turns=1"))
    export_cell(runner.out, None, tmp_path / "model")
    Predictor(tmp_path / "model", [str(plugin)])
    assert "has changed" not in capsys.readouterr().err
    plugin.write_text(EXAMPLE.replace("self.gate", "self.door"))
    with pytest.raises(InputError, match="do not fit the model's code"):
        Predictor(tmp_path / "model", [str(plugin)])
    assert "mine.py has changed" in capsys.readouterr().err


def test_the_code_in_an_export_runs_only_on_request_or_in_mlflow(runner, tmp_path):
    from mlflow import pyfunc

    plugin = tmp_path / "mine.py"
    marker = tmp_path / "ran"
    plugin.write_text(f"{EXAMPLE}\nopen({str(marker)!r}, 'w').close()\n")
    runner.finish(runner.run("model=gated", f"plugins={plugin}", "train.epochs=1", "train.turns=1"))
    post = {"text": "the cat looked great", "aspects": ["cat"]}
    export_cell(runner.out, None, tmp_path / "model")
    expected = Predictor(tmp_path / "model", [str(plugin)]).predict(post)
    plugin.unlink()
    marker.unlink()
    with pytest.raises(InputError, match=r"--trust-code to run .*plugin\.py"):
        Predictor(tmp_path / "model")
    assert not marker.exists()
    assert Predictor(tmp_path / "model", trust_code=True).predict(post) == expected and marker.exists()
    assert pyfunc.load_model(str(tmp_path / "model")).predict(post)["aspects"][0] == expected[0]["aspects"]
    metadata = read_json(tmp_path / "model" / "model.json")
    metadata["cell"]["features"]["grid"]["settings"]["weights"] = str(tmp_path / "model" / "plugin.py")
    write_json(tmp_path / "model" / "model.json", metadata)
    with pytest.raises(InputError, match="may hold code"):
        Predictor(tmp_path / "model")


@pytest.mark.parametrize(
    ("decorator", "name"), [("model", "bert"), ("model", "fite-de"), ("strategy", "dynamic"), ("metric", "fine")]
)
def test_a_plugin_cannot_take_a_shipped_name(runner, tmp_path, decorator, name):
    (tmp_path / "mine.py").write_text(f"import mabsa\nmabsa.{decorator}({name!r})(print)\n")
    with pytest.raises(InputError, match=f"registers the {decorator} '{name}', which is a shipped name"):
        runner.plan("model=memnet", f"plugins={tmp_path}/mine.py")


def test_a_plan_sees_only_the_registrations_of_its_own_plugins(runner, tmp_path):
    (tmp_path / "mine.py").write_text("import mabsa\nmabsa.metric('length')(len)\n")
    (cell,) = runner.plan("model=memnet", "strategy=length", f"plugins={tmp_path}/mine.py").cells.values()
    assert cell.noise["length"].scores.extractor == "metric"
    mabsa.metric("length")(len)  # as in a notebook
    with pytest.raises(InputError, match="unknown strategy 'length'"):
        runner.plan("model=memnet", "strategy=length")
