import subprocess
import sys
from pathlib import Path

from howsure.engines.local.backends import onednn
from tests.processor import AVX2_ONLY, require_instructions
from tests.serving import environment

PROGRAM = "from howsure.engines.local.backends.x86.jit import scratch; print(scratch(2, 3).shape)"


def python(folder, *arguments, **variables):
    env = environment(NUMBA_CACHE_DIR=str(folder), **variables)
    result = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_avx2_path_passes_its_tests_with_the_instruction_set_limited(tmp_path):
    require_instructions(onednn.is_x86(), "AVX2")
    check = "from howsure.engines.local.backends import onednn; "
    check += "from howsure.engines.local.backends.x86 import vectors; "
    check += "print(onednn.has_vnni(), onednn.has_bf16(), vectors.LANES)"
    assert python(tmp_path, "-c", check, **AVX2_ONLY) == "False False 8\n"
    directory = Path(__file__).parent
    names = "attention", "quantise", "int16_sums", "products"
    bundled = directory.parents[2] / "service/versions/test_bundled_versions.py"
    tests = [
        *(directory / f"test_{name}.py" for name in names),
        directory.parent / "test_minilm.py",
        f"{bundled}::test_they_match_their_model_at_every_precision[int8]",
    ]
    options = "-p", "no:cacheprovider", "-k", "not cuda and not plain"
    assert "passed" in python(tmp_path, "-m", "pytest", *options, *tests, **AVX2_ONLY)


def test_a_kernel_is_kept_and_a_damaged_copy_is_compiled_again(tmp_path):
    assert "data saved" in python(tmp_path, "-c", PROGRAM, NUMBA_DEBUG_CACHE="1")
    assert "data saved" not in python(tmp_path, "-c", PROGRAM, NUMBA_DEBUG_CACHE="1")
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:20])
    assert python(tmp_path, "-c", PROGRAM) == "(2, 3)\n"
    assert "data loaded" in python(tmp_path, "-c", PROGRAM, NUMBA_DEBUG_CACHE="1")
