"""The real adb against Debian's build of the real adbd, with the sensors of a made-up phone."""

import json
import subprocess
import sys
import threading

import pytest
from device_models import EMULATED, HOSTILE, SLOW, copied, fields_in
from exporting import exported
from rigs import ADB_PORT, Phone, wait_until

CPU = "/sys/devices/system/cpu"
LIMIT = f"{CPU}/cpufreq/policy1/scaling_max_freq"
COOLER = "/sys/class/thermal/cooling_device0/cur_state"
SENSOR = "/sys/class/thermal/thermal_zone1/temp"
PROPERTIES = {
    "ro.product.manufacturer": "Maker",
    "ro.product.model": HOSTILE,
    "ro.soc.model": "Chip 2",
    "ro.build.version.release": "15",
}
CPUINFO = "".join(
    f"processor\t: {number}\nFeatures\t: fp asimd asimdhp asimddp\nCPU implementer\t: 0x41\n"
    f"CPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {part}\nCPU revision\t: 0\n\n"
    for number, part in enumerate(["0xd05", "0xd0b"])
)
FACTS = {
    f"{CPU}/possible": "0-1",
    f"{CPU}/present": "0-1",
    f"{CPU}/kernel_max": 7,
    f"{CPU}/cpu0/cpufreq/cpuinfo_max_freq": 1800000,
    f"{CPU}/cpu1/cpufreq/cpuinfo_max_freq": 2800000,
    f"{CPU}/cpufreq/policy1/cpuinfo_max_freq": 2800000,
    f"{CPU}/cpufreq/policy1/scaling_cur_freq": 2800000,
    LIMIT: 2800000,
    "/sys/class/thermal/thermal_zone0/type": "battery",
    "/sys/class/thermal/thermal_zone0/temp": 99000,
    "/sys/class/thermal/thermal_zone1/type": "cpu-1-0",
    SENSOR: 41000,
    "/sys/class/thermal/cooling_device0/type": "thermal-cpufreq-1",
    COOLER: 0,
}
# The device's side of adb's handshake, when its owner never allows the key.
ASKS_FOR_A_KEY = """
import socket, struct, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
open(sys.argv[2], "w").close()
peer = server.accept()[0]
stream, token, auth = peer.makefile("rb"), bytes(20), int.from_bytes(b"AUTH", "little")
while header := stream.read(24):
    command, kind, _, size, _, _ = struct.unpack("<6I", header)
    stream.read(size)
    if (command, kind) != (auth, 3):  # which offers the public key
        peer.sendall(struct.pack("<6I", auth, 1, 0, len(token), 0, auth ^ 0xFFFFFFFF) + token)
"""


@pytest.fixture
def phone(tmp_path):
    with Phone(tmp_path, PROPERTIES, CPUINFO, FACTS) as phone:
        yield phone
        wait_until(lambda: not phone.processes())


@pytest.fixture
def timing(modelwhy, phone, tmp_path):
    """Runs `fix`, which times the old file against the new."""

    def run(*flags):
        arguments = [
            exported(SLOW),
            "-o",
            tmp_path / "fast.pte",
            "--on",
            "adb://",
            *flags,
            *EMULATED,
        ]
        result = modelwhy("fix", *arguments, "--json", "--with-text", env=phone.env)
        return json.loads(result.stdout), result.stderr

    return run


def test_it_is_named_and_run_as_an_app_would(modelwhy, phone, tmp_path):
    source = copied(SLOW, tmp_path / f"{HOSTILE}.pte")
    flags = ["--on", phone.address, "--load", "read,map"]
    report = modelwhy.json("profile", source, *flags, env=phone.env)
    device = report["ran_on"]
    assert (device["name"], device["system"]) == (f"Maker {HOSTILE} (Chip 2)", "Android 15")
    assert device["clusters"] == [
        {"core": "Cortex-A76", "count": 1, "max_mhz": 2800},
        {"core": "Cortex-A55", "count": 1, "max_mhz": 1800},
    ]
    assert device["features"] == ["fp16", "dotprod"] and device["platform"] == "linux-aarch64"
    assert (device["clock_mhz"], device["celsius"]) == ([2800, 2800], [41, 41])
    assert device["doubts"] == [] and device["paused_s"] == 0
    assert (report["threads"], report["cores"]) == (1, 2)
    assert [variant["weight_cache"] for variant in report["variants"]] == [True, True]
    assert fields_in(report) == fields_in(modelwhy.json("profile", source, "--load", "read,map"))
    assert phone.serial not in json.dumps(report) and not list(tmp_path.rglob("ran"))

    flags = ["--on", "adb://", "--cores", "big", "--weight-cache", "off,on"]
    again = modelwhy.json("profile", source, *flags, env=phone.env)
    assert again["cores"] == 1 and again["ran_on"]["sent_runner_bytes"] == 0
    assert [variant["weight_cache"] for variant in again["variants"]] == [False, True]
    assert again["ran_on"]["sent_model_bytes"] == 0
    assert modelwhy.json("device", "adb://", "--clear", env=phone.env)["freed_bytes"] > 10e6
    assert not list(phone.root.parent.iterdir())


def test_fix_writes_the_same_file_and_says_what_confined_it(modelwhy, timing, tmp_path):
    report, _ = timing()
    modelwhy("fix", exported(SLOW), "-o", tmp_path / "here.pte", "--no-time")
    assert (tmp_path / "fast.pte").read_bytes() == (tmp_path / "here.pte").read_bytes()
    assert report["unconfined"].startswith("on the device, ")
    assert "(Chip 2) with 1 thread" in " ".join(report["text"].split())


def test_timing_waits_until_it_has_cooled(phone, timing):
    def cool():
        wait_until(lambda: phone.root.exists() and list(phone.root.glob("files/*")))
        threading.Timer(1, phone.set, [COOLER, 0]).start()

    phone.set(COOLER, 3)
    threading.Thread(target=cool).start()
    report, warnings = timing()
    assert report["ran_on"]["paused_s"] > 1 and "to cool" in " ".join(report["text"].split())
    assert report["ran_on"]["doubts"] == [] and warnings == ""


def test_a_phone_that_stays_hot_is_not_trusted(modelwhy, phone, timing, tmp_path):
    phone.set(COOLER, 3)
    report, warnings = timing("--timeout", "3")
    assert report["ran_on"]["throttled_share"] == 1 and "Do not trust" in report["text"]
    assert "throttled during 100% of the timing" in warnings
    budget = tmp_path / "budget.toml"
    budget.write_text(f'[baseline]\nmodel = "{exported(SLOW)}"\nmax_slowdown = "900%"\n')
    phone.set(COOLER, 0)
    phone.set(LIMIT, 1400000)
    flags = ["--budget", budget, "--on", "adb://"]
    report = modelwhy.json("check", exported(SLOW), *flags, env=phone.env, status=3)
    assert report["undecided"] and "held to 50% of its top" in report["ran_on"]["doubts"][0]


@pytest.mark.parametrize("serial", ["other", HOSTILE, "-d", "$(touch ran)"])
def test_no_device_has_that_serial(refusal, phone, tmp_path, serial):
    line = refusal("device", f"adb://{serial}", env=phone.env, cwd=tmp_path)
    assert line.endswith(f"adb://{serial}: device '{serial}' not found; see `adb devices`")
    assert not list(tmp_path.rglob("ran"))


def test_there_is_none_or_more_than_one(modelwhy, refusal, phone):
    phone.plug(f"127.0.0.2:{ADB_PORT}")
    assert "more than one" in refusal("explain", exported(SLOW), "--on", "adb://", env=phone.env)
    assert modelwhy.json("device", "adb://", env=phone.env | {"ANDROID_SERIAL": phone.serial})
    phone.adb("disconnect")
    assert "plug it in" in refusal("explain", exported(SLOW), "--on", "adb://", env=phone.env)


def test_its_owner_has_not_allowed_debugging(refusal, phone, tmp_path):
    serial = f"127.0.0.1:{ADB_PORT + 1}"
    phone.in_network(sys.executable, "-c", ASKS_FOR_A_KEY, str(ADB_PORT + 1), tmp_path / "up")
    phone.wait_for((tmp_path / "up").exists)
    phone.plug(serial, "unauthorized")
    line = refusal("device", f"adb://{serial}", env=phone.env)
    assert line.endswith("device unauthorized; allow USB debugging on its screen")


def test_it_is_unplugged_in_the_middle_of_a_run(modelwhy, phone, tmp_path):
    source = copied(SLOW, tmp_path / f"{HOSTILE}.pte")
    command = [modelwhy.path, "explain", source, "--on", "adb://"]
    process = subprocess.Popen(command, env=phone.env, stdout=-1, stderr=-1, text=True)
    wait_until(lambda: phone.root.exists() and list(phone.root.glob("files/*")))
    phone.adb("disconnect")
    printed, errors = process.communicate(timeout=30)
    (line,) = errors.splitlines()
    assert "adb://: was lost" in line and (process.returncode, printed) == (2, "")
