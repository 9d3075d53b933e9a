#pragma once

#include "device/child.h"
#include "device/place.h"

namespace modelwhy {

// This machine.
class LocalPlace : public Place {
 public:
  // `launcher` comes before the bundled runner's path, and the runners lie in `folder`.
  explicit LocalPlace(std::string folder, std::vector<std::string> launcher = {})
      : folder_(std::move(folder)), launcher_(std::move(launcher)) {}

  uint64_t memory_bytes() override;
  std::unique_ptr<Home> make_home() override;
  std::unique_ptr<Process> start(const std::string& script, const Home* home) override;
  bool is_mac() const override;

 private:
  std::string folder_;
  std::vector<std::string> launcher_;
};

// The path of what Place::start takes `script` for. Fails if it is missing.
std::string runner_file(const std::string& folder, const std::string& script = "");

// $MODELWHY_PYTHON, or else python3. The wheel's launcher and the Python API set that variable to
// their own interpreter.
std::string python_for_runners();

// One message, as runner/main.cpp describes it.
void send_request(Child& child, Request request, const std::vector<Descriptor>& descriptors = {});
// With the bytes that follow the line.
Reply receive_reply(Child& child, std::string line);

}  // namespace modelwhy
