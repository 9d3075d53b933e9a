#include "device/input_share.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {

InputShare::InputShare(const InputOptions& options, std::string path,
                       const std::vector<std::string>& methods, std::vector<std::string> takers,
                       Trial trial)
    : plain_{.npz_path = options.npz_path,
             .shapes_flag = options.shapes_flag,
             .names = options.names},
      path_(std::move(path)),
      takers_(std::move(takers)),
      trial_(std::move(trial)) {
  for (const auto& [method, file] : options.method_files) {
    if (std::ranges::count(methods, method) == 0) {
      fail("--inputs: there is no file {0}={1}, and {2} has no method '{0}'; it has {3}", method,
           file, path_, join(methods, ", "));
    }
    own_[method].npz_path = file;
  }
  for (const auto& [key, shape] : options.shapes) {
    // An input that came from TensorFlow may be called "image:0".
    const size_t colon = key.find(':');
    if (colon != std::string::npos && std::ranges::count(methods, key.substr(0, colon)) > 0) {
      own_[key.substr(0, colon)].shapes[key.substr(colon + 1)] = shape;
    } else {
      plain_.shapes[key] = shape;
    }
  }
}

InputOptions InputShare::of(const std::string& method) {
  InputOptions options = offer_to(method).options;
  if (!plain_.npz_path.empty()) require_taker("");
  for (const auto& [name, shape] : plain_.shapes) require_taker(name);
  return options;
}

std::string InputShare::refusal_of(const std::string& method, const InputOptions& options,
                                   Extent extent) const {
  if (takers_.size() == 1) return "";  // the cause will show when they are used
  try {
    trial_(method, options, extent);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

const InputShare::Offer& InputShare::offer_to(const std::string& method) {
  const auto [entry, is_new] = offers_.try_emplace(method, Offer{own_[method]});
  Offer& offer = entry->second;
  InputOptions& options = offer.options;
  options.shapes_flag = plain_.shapes_flag;
  options.names = plain_.names;
  if (!is_new || std::ranges::count(takers_, method) == 0) return offer;
  const auto settle = [&](const std::string& item, const std::string& refusal) {
    offer.refusals[item] = refusal;
    if (refusal.empty()) taken_.insert(item);
    return refusal.empty();
  };
  InputOptions more = options;
  if (!plain_.npz_path.empty()) {
    more.npz_path = plain_.npz_path;
    if (settle("", options.npz_path.empty()
                       ? refusal_of(method, more, Extent::All)
                       : fmt::format("{}: is not used, as {} has a file of its own",
                                     plain_.npz_path, method)))
      options = more;
  }
  more = options;
  std::vector<std::string> added;
  for (const auto& [name, shape] : plain_.shapes) {
    std::string& refusal = offer.refusals[name];
    refusal = refusal_of(
        method,
        {.shapes = {{name, shape}}, .shapes_flag = plain_.shapes_flag, .names = plain_.names},
        Extent::OneShape);
    if (!refusal.empty()) continue;
    if (more.shapes.emplace(name, shape).second) {
      added.push_back(name);
    } else {
      refusal =
          fmt::format("{}: {} is not used, as {} has its own", plain_.shapes_flag, name, method);
    }
  }
  const std::string refusal = added.empty() ? "" : refusal_of(method, more, Extent::All);
  for (const std::string& name : added) settle(name, refusal);
  if (refusal.empty()) options = more;
  return offer;
}

void InputShare::require_taker(const std::string& item) {
  constexpr size_t kMostCauses = 3;
  const std::string given = item.empty() ? plain_.npz_path : plain_.shapes_flag + " " + item;
  std::set<std::string> refusals;
  std::vector<std::string> causes;
  for (const std::string& method : takers_) {
    if (taken_.contains(item)) return;
    std::string cause = offer_to(method).refusals.at(item);
    refusals.insert(cause);
    for (const std::string& source : {plain_.npz_path, plain_.shapes_flag, path_}) {
      if (cause.starts_with(source + ": ")) cause.erase(0, source.size() + 2);
    }
    if (causes.size() < kMostCauses) causes.push_back(fmt::format("{}: {}", method, cause));
  }
  if (taken_.contains(item)) return;
  if (refusals.size() == 1) fail("{}", *refusals.begin());
  fail("{}: fits no method of {} ({})", given, path_, join(causes, "; "));
}

}  // namespace modelwhy
