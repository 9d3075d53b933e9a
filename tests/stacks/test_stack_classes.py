"""What frames are taken to be doing, and what explain and compare make of it."""

import re

import pytest

ET = "torch::executor::native::"
METHOD = "executorch::runtime::Method::execute_instruction"
POOL = "start_thread;thread_main;thread_parallelize_2d_tile_2d"
LOOP = (
    "void c10::function_ref<void (char**, long)>::callback_fn<at::native::AVX2::VectorizedLoop2d<"
    "at::native::(anonymous namespace)::{}(at::TensorIteratorBase&)::{{lambda(float)#1}}> >(long)"
)

STACKS = {
    "matrix-matrix": [
        f"{POOL};xnn_compute_gemm;xnn_f32_gemm_minmax_ukernel_5x16__fma3_broadcast",
        "xnn_f32_gemm_minmax_ukernel_10x16__avx512f_broadcast",
        "kai_run_matmul_clamp_f32_qai8dxp4x8_qsi4c32p4x8_16x4x32_neon_i8mm",
        "at::native::mm;mkl_blas_sgemm;mkl_blas_def_sgemm_kernel_0_zen",
        "cblas_sgemm;sgemm_kernel_HASWELL",
        f"{ET}opt_mm_out;Eigen::internal::gebp_kernel<float, float, long>::operator()",
        f"{ET}addmm_out;executorch::runtime::ArrayRef<int>::operator[]",
    ],
    "matrix-vector": [
        f"{POOL};xnn_compute_gemm;xnn_f32_gemm_minmax_ukernel_1x16__fma3_broadcast",
        "xnn_qd8_f32_qb4w_gemm_minmax_ukernel_1x16c4__neondot",
        "kai_run_matmul_clamp_f32_qai8dxp1x8_qsi4c32p4x8_1x4x32_neon_dotprod",
        "at::native::mm;mkl_blas_sgemm;mkl_blas_sgemv;mkl_blas_def_xsgemv",
        f"{ET}opt_mm_out;Eigen::internal::general_matrix_vector_product(long, float)::run",
        "forward (model.py:3);sgemv_t (libopenblas.so.0)",
    ],
    "convolution": [
        "xnn_f32_igemm_minmax_ukernel_1x16__avx_broadcast",
        "xnn_f32_dwconv_minmax_ukernel_9p16c__fma3",
        f"{ET}convolution_out;torch::executor::calculate_linear_index",
        "at::native::slow_conv2d_forward_cpu;mkl_blas_sgemm",
        "dnnl::impl::cpu::x64::jit_avx2_convolution_fwd_t::execute_forward;[unknown]",
    ],
    "elementwise": [
        "xnn_f32_vmulc_ukernel__avx_u16",
        "xnn_f32_vcopysign_ukernel__avx_u16",
        f"{ET}opt_where_out;pthreadpool_parallelize_1d;[libthreadpool.so];[libkernels.so]",
        "start_thread;[libgomp.so.1];" + LOOP.format("mul_kernel"),
        f"{ET}sigmoid_out;expf",
    ],
    "reduction": [
        f"{ET}opt_sum_dim_out",
        f"{ET}softmax_out;expf",
        "xnn_f32_rdsum_ukernel_7p7x__avx_c32",
        "at::native::(anonymous namespace)::LayerNormKernelImpl;at::vec::Vectorized<float>::loadu",
        "start_thread;[libgomp.so.1];" + LOOP.format("sum_kernel_impl"),
    ],
    "copy": [
        f"{ET}opt_mm_out;__memmove_avx_unaligned_erms",
        f"{ET}permute_copy_out",
        "xnn_create_runtime_v4;xnn_x32_packw_gemm_goi_ukernel_x16__avx_u4",
        "mkl_blas_sgemm;mkl_blas_def_sgemm_scopy_right16_bdz",
        "cblas_sgemm;sgemm_oncopy_HASWELL",
        "Eigen::internal::gemm_pack_lhs<float, long>::operator()",
        "libsystem_platform.dylib`_platform_memmove",
    ],
    "waiting": [
        "start_thread;thread_main",
        "mkl_blas_sgemm;GOMP_parallel;[libgomp.so.1]",
        "__kmp_hyper_barrier_release",
        "f;syscall;do_futex_[k];schedule_[k]",
        "thread_main;sched_yield;entry_SYSCALL_64;do_syscall_64",
    ],
    "overhead": [
        METHOD,
        "_PyEval_EvalFrameDefault",
        "at::_ops::mul_Tensor::call",
        "at::native::structured_mul_out::impl;at::TensorIteratorBase::build",
        f"{ET}opt_mm_out;malloc",
        "xnn_reshape_fully_connected_nc_f32",
    ],
    "system": [f"{ET}mul_out;asm_exc_page_fault;clear_page_erms", "read;vfs_read_[k]"],
    "no-symbols": [
        f"{METHOD};[libexecutorch_backend_xnnpack.so]",
        f"{POOL};[unknown]",
        "0x7f3a (libfoo.so)",
    ],
    "other": ["_PyEval_EvalFrameDefault;decode_jpeg", "list_add", "add (model.py:3)"],
}


def shares(rows):
    return {row["name"]: row["share"] for row in rows}


def signs(result):
    return {sign["id"]: sign for sign in result["signs"]}


@pytest.mark.parametrize(
    ("expected", "stack"), [(name, stack) for name, stacks in STACKS.items() for stack in stacks]
)
def test_class(modelwhy, saved, expected, stack):
    assert shares(modelwhy.json(saved(f"app;{stack} 5\n"))["classes"]) == {expected: 1}


def test_totals_add_up(modelwhy, saved):
    path = saved("".join(f"app;{s} 7\n" for stacks in STACKS.values() for s in stacks))
    count = sum(map(len, STACKS.values()))
    expected = {name: len(stacks) / count for name, stacks in STACKS.items()}
    listing = modelwhy.json("ops", path, "--by", "type")
    assert shares(listing["groups"]) == pytest.approx(expected)
    assert sum(op["share"] for op in listing["ops"]) == pytest.approx(1)


def test_debug_build_shows_and_its_optimized_twin_does_not(modelwhy, recorded):
    debug = modelwhy.json(recorded / "debug.perf")
    assert signs(debug)["debug-build"]["share"] > 0.1
    assert signs(debug)["debug-build"]["example"].startswith("std::vector::")
    assert any("CMAKE_BUILD_TYPE=Release" in note for note in debug["notes"])
    release = signs(modelwhy.json(recorded / "release.perf"))
    assert set(release) == {"scalar-microkernels", "portable-kernels"}
    assert release["portable-kernels"]["example"] == f"{ET}mul_out"


@pytest.mark.parametrize(
    ("sign", "slow", "sound"),
    [
        (
            "scalar-microkernels",
            "xnn_f32_gemm_minmax_ukernel_4x4__scalar",
            "xnn_x32_packw_gemm_goi_ukernel_x4__scalar_float_u4",
        ),
        ("portable-kernels", f"{ET}add_out", f"{ET}opt_add_out;{ET}add_out"),
        ("portable-kernels", f"{ET}mm_out", f"{ET}addmm_out"),
        ("debug-build", "std::vector<int>::operator[]", "std::vector<int>::operator[]_[i]"),
        ("spinning-threads", "thread_main", "thread_main;futex_wait"),
        ("spinning-threads", "[libgomp.so.1]", "[libgomp.so.1];sgemm_kernel"),
    ],
)
def test_sign_and_sound_twin(modelwhy, saved, sign, slow, sound):
    result = modelwhy.json(saved(f"app;{slow} 30\napp;{sound} 70\n"))
    assert {name: row["share"] for name, row in signs(result).items()} == {sign: 0.3}


def test_stripped_code_is_placed_in_its_library(modelwhy, recorded):
    result = modelwhy.json(recorded / "stripped.perf")
    leaves = re.findall(r"cpu-clock:u: \n(.*)", (recorded / "stripped.perf").read_text())
    share = sum(leaf.endswith("[unknown] (/app/stripped)") for leaf in leaves) / len(leaves)
    assert result["no_symbols"][0] == pytest.approx(
        {"library": "stripped", "share": share, "unclassed_share": share}
    )
    assert result["summary"].startswith(f"{share:.0%} of the samples go to code without symbols")
    assert any("in stripped" in note and "RelWithDebInfo" in note for note in result["notes"])


def test_compare_without_periods_gives_no_ratio(modelwhy, saved):
    a = saved("app;sgemm_kernel 60\napp;memcpy 40\n", "a")
    b = saved(f"app;{ET}mul_out 700\napp;memcpy 300\n", "b")
    result = modelwhy.json("compare", a, b)
    assert (result["ratio"], result["significant"]) == (None, None)
    assert [(row["name"], row["before"], row["after"]) for row in result["rows"]] == [
        ("elementwise", 0, 0.7),
        ("matrix-matrix", 0.6, 0),
        ("copy", 0.4, 0.3),
    ]
    text = modelwhy("compare", a, b).stdout
    assert "not times" in text
    assert text.index("new in B") < text.index("mul_out") < text.index("vanished")
    assert text.index("vanished") < text.index("sgemm_kernel") < text.index("in both")


def test_compare_with_periods_gives_the_ratio_of_times(modelwhy, saved, recorded):
    once = recorded / "release.perf"
    result = modelwhy.json("compare", once, saved(once.read_text() * 2))
    assert result["ratio"] == pytest.approx(2)
    for row in result["frames"]:
        assert row["time_ms"]["after"] == pytest.approx(2 * row["time_ms"]["before"])
    assert modelwhy.json("compare", once, once)["summary"].startswith("No class of work differs")


def test_several_files_are_added_up(modelwhy, saved):
    result = modelwhy.json(saved("a;memcpy 1\n", "a"), saved("a;sgemv 3\n", "b"))
    assert shares(result["classes"]) == {"matrix-vector": 0.75, "copy": 0.25}


def test_stacks_are_not_compared_with_a_model(refusal, recorded, vocoder):
    assert "vocoder.pte: holds no sampled stacks" in refusal(
        "compare", recorded / "release.perf", vocoder
    )
