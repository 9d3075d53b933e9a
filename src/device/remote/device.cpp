#include "device/remote/device.h"

#include <algorithm>
#include <thread>

#include "base/interrupt.h"
#include "base/progress.h"
#include "device/allowance.h"
#include "device/conversation.h"
#include "device/remote/bootstrap.h"

namespace modelwhy {
namespace {

using nlohmann::json;

constexpr double kLongestPauseS = 120;
constexpr std::chrono::milliseconds kBetweenReadings{250};

double ms_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

template <typename T>
T Device::field(const Reply& reply, const char* name) const {
  try {
    return reply.fields.at(name).get<T>();
  } catch (const json::exception&) {
    link_.fault("gave a reply that makes no sense");
  }
}

class Device::RemoteHome : public Home {
 public:
  explicit RemoteHome(Device& device)
      : id(device.ids_++),
        device_(device),
        path_(device.field<std::string>(device.link_.ask({"home", {{"id", id}}}), "path")) {}
  ~RemoteHome() override { device_.link_.drop(id); }
  RemoteHome(const RemoteHome&) = delete;
  RemoteHome& operator=(const RemoteHome&) = delete;

  const std::string& path() const override { return path_; }

  std::string add(const std::string& name, const Bytes& content) override {
    const std::string file = device_.uploads_.of_bytes(content);
    device_.has_run_ = true;
    return device_.field<std::string>(
        device_.link_.ask({"add", {{"id", id}, {"name", name}, {"file", file}}}), "path");
  }

  const int id;

 private:
  Device& device_;
  std::string path_;
};

class Device::RemoteProcess : public Process {
 public:
  RemoteProcess(Device& device, const std::string& script, const RemoteHome* home)
      : device_(device), id_(device.ids_++) {
    const json home_id = home != nullptr ? json(home->id) : json();
    device.link_.ask({"run", {{"id", id_}, {"script", script}, {"home", home_id}}});
  }
  ~RemoteProcess() override { device_.link_.drop(id_); }
  RemoteProcess(const RemoteProcess&) = delete;
  RemoteProcess& operator=(const RemoteProcess&) = delete;

  Reply exchange(Request request, double timeout_s) override {
    return device_.pass_on(id_, std::move(request), timeout_s, log_);
  }
  std::string log() override { return log_; }

 private:
  Device& device_;
  int id_;
  std::string log_;
};

Device::Device(const Address& address, double timeout_s, bool on_big_cores)
    : link_(address, timeout_s),
      chip_(survey(link_)),
      heat_(chip_),
      is_on_big_cores_(on_big_cores),
      sent_runner_bytes_(start_agent(link_, chip_)) {
  greet();
  if (on_big_cores) {
    if (chip_.is_mac())
      link_.fault("is a Mac, where no process can choose its cores; leave out --cores");
    link_.ask({"pin", {{"cpus", chip_.big_cpus()}}});
  }
  try_runner();
  read_sensors();
}

void Device::greet() {
  constexpr int kPings = 3;
  json variables = json::object();
  for (const auto& [here, there] : {std::pair("MODELWHY_MEMORY_MB", "MODELWHY_MEMORY_MB"),
                                    std::pair("MODELWHY_DEVICE_PYTHON", "MODELWHY_PYTHON")}) {
    if (const char* value = std::getenv(here)) variables[there] = value;
  }
  const json hello = {{"patience_s", link_.patience_s()},
                      {"most_bytes", room_on_device()},
                      {"variables", variables}};
  round_trip_ms_ = INFINITY;
  for (int ping = 0; ping < kPings; ++ping) {
    const auto start = Clock::now();
    memory_bytes_ = field<uint64_t>(link_.ask({"hello", hello}), "memory");
    round_trip_ms_ = std::min(round_trip_ms_, ms_since(start));
  }
}

// A runner that cannot start is the device's fault, and no model's.
void Device::try_runner() {
  const std::unique_ptr<Home> home = is_mac() ? make_home() : nullptr;
  Conversation conversation(*this, "", home.get());
  try {
    conversation.start({"start", {{"threads", 1}}}, link_.patience_s(), unconfined_);
  } catch (const Error& error) {
    const std::vector<std::string> log = conversation.log();
    link_.fault(fmt::format("cannot run ExecuTorch: {}", log.empty() ? error.what() : log.back()));
  }
}

std::unique_ptr<Home> Device::make_home() { return std::make_unique<RemoteHome>(*this); }

std::unique_ptr<Process> Device::start(const std::string& script, const Home* home) {
  return std::make_unique<RemoteProcess>(*this, script, dynamic_cast<const RemoteHome*>(home));
}

// ExecuTorch's Module for Android takes half of the cores (extension/android/jni/jni_layer.cpp).
int Device::threads() const {
  constexpr size_t kMostThreads = 63;
  const size_t usual = chip_.is_android ? std::max<size_t>(chip_.cores() / 2, 1) : 0;
  return static_cast<int>(
      std::min(is_on_big_cores_ ? chip_.big_cpus().size() : usual, kMostThreads));
}

void Device::read_sensors() {
  const Reply reply = link_.ask({"read", {{"patterns", heat_.patterns()}}});
  heat_.take(field<HeatWatch::Readings>(reply, "read"));
}

// A device that has not cooled in one long pause is timed as it is, until it cools by itself.
void Device::let_cool() {
  if (!heat_.is_throttled()) has_given_up_cooling_ = false;
  if (!heat_.is_throttled() || has_given_up_cooling_) return;
  const Progress progress("Waiting for the device to cool");
  const auto start = Clock::now();
  const double longest_ms = 1000 * std::min(link_.patience_s(), kLongestPauseS);
  // Timed as soon as its limit is lifted, it would throttle again at once.
  constexpr int kCalmReadings = 8;
  for (int calm = 0; calm < kCalmReadings && ms_since(start) < longest_ms;) {
    std::this_thread::sleep_for(kBetweenReadings);
    stop_if_interrupted();
    read_sensors();
    calm = heat_.is_throttled() ? 0 : calm + 1;
  }
  has_given_up_cooling_ = heat_.is_throttled();
  heat_.note_pause(ms_since(start) / 1000);
}

Reply Device::pass_on(int runner, Request request, double timeout_s, std::string& log) {
  std::vector<std::string> files;
  for (const std::string& path : request.files) files.push_back(uploads_.of_file(path));
  has_run_ = has_run_ || !files.empty();
  if (request.is_timed) let_cool();
  const auto start = Clock::now();
  const bool is_watched = request.is_timed && start - last_read_ >= kBetweenReadings;
  const Reply envelope =
      link_.ask({"ask",
                 {{"id", runner},
                  {"action", request.action},
                  {"fields", std::move(request.fields)},
                  {"files", files},
                  {"timeout_s", timeout_s},
                  {"patterns", is_watched ? json(heat_.patterns()) : json::array()}},
                 std::move(request.bytes)});
  log = field<std::string>(envelope, "log");
  if (envelope.fields.contains("failure")) {
    const auto failure = field<std::string>(envelope, "failure");
    const auto kind = field<std::string>(envelope, "kind");
    if (kind == "timeout") throw Timeout(failure);
    if (kind == "memory") throw OverMemory(failure);
    throw Error(failure);
  }
  const double busy_ms = std::max(ms_since(start) - round_trip_ms_, 0.0);
  if (request.is_timed) unwatched_ms_ += busy_ms;
  if (is_watched) {
    heat_.take(field<HeatWatch::Readings>(envelope, "read"), std::exchange(unwatched_ms_, 0),
               busy_ms);
    last_read_ = start;
  }
  Reply reply = Reply::of(field<std::string>(envelope, "line"));
  reply.bytes = envelope.bytes;
  return reply;
}

uint64_t Device::kept_bytes() { return field<uint64_t>(link_.ask({"kept"}), "kept_bytes"); }

DeviceReport Device::report() const {
  return {.name = chip_.name(),
          .system = chip_.system,
          .platform = chip_.platform,
          .clusters = chip_.clusters,
          .features = chip_.features,
          .is_on_big_cores = is_on_big_cores_,
          .caches_weights = caches_weights(),
          .has_run = has_run_,
          .sent_runner_bytes = sent_runner_bytes_,
          .sent_model_bytes = uploads_.sent_bytes(),
          .conditions = heat_.conditions()};
}

}  // namespace modelwhy
