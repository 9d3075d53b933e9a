"""The completion scripts, in the shells themselves."""

import os
import shutil
import subprocess

import pytest

# Each prints the completions of $LINE, one to a line.
BASH = """eval "$("$MODELWHY" completion bash)"
read -ra COMP_WORDS <<<"$LINE@"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
COMP_WORDS[-1]="${COMP_WORDS[-1]%@}"; _modelwhy; printf '%s\\n' "${COMPREPLY[@]}" """
ZSH = """zmodload zsh/zpty; zpty shell zsh -f -i
zpty -w shell 'eval "$("$MODELWHY" completion zsh)"'
zpty -w shell 'compadd() { local -a h; builtin compadd -O h "$@"; print -l -- $h >> hits; }'
zpty -w shell 'comppostfuncs=(exit); print ready$?'; zpty -r shell seen '*ready0*'
zpty -w -n shell "$LINE"$'\\t'; zpty -r shell > /dev/null; cat hits"""
FISH = '$MODELWHY completion fish | source; complete --do-complete "$LINE" | cut -f1'


@pytest.mark.parametrize(
    ("shell", "script"), [("bash", BASH), ("zsh", ZSH), ("fish", FISH)], ids=["bash", "zsh", "fish"]
)
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("modelwhy com", {"compare", "completion"}),
        ("modelwhy fix model.pte --tol", {"--tolerance"}),
        ("modelwhy model.pte --wa", {"--wall"}),
        ("modelwhy ops model.pte --by ", {"type", "module", "device"}),
        ("modelwhy fix model.pte --skip softm", {"softmax-guard"}),
        ("modelwhy rules ane-", {"ane-refused-op", "ane-compile-risk"}),
    ],
)
def test_a_line_is_completed(modelwhy, tmp_path, shell, script, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is missing")
    env = os.environ | {"MODELWHY": str(modelwhy.path), "LINE": line, "HOME": str(tmp_path)}
    output = subprocess.check_output(
        [shell, "-c", script], cwd=tmp_path, env=env, text=True, timeout=60
    )
    assert set(output.split()) == expected
