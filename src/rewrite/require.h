#pragma once

#include <exception>
#include <string_view>

namespace modelwhy::passes {

// A pattern that is not meant for an op returns. One that is, and cannot go on, declines: whatever
// it has emitted is dropped, and the user may be told why.
struct Declined : std::exception {
  explicit Declined(std::string_view why) : reason(why) {}
  std::string_view reason;
};

// `otherwise` is a literal that completes "The op stays, because ...".
inline void require(bool condition, std::string_view otherwise) {
  if (!condition) throw Declined(otherwise);
}

// Reasons that many passes share.
constexpr std::string_view kSizeVaries = "a size that the rewrite must know varies";
constexpr std::string_view kNotFloat = "XNNPACK computes this only on fp32 and fp16";
constexpr std::string_view kIsEmpty = "a tensor is empty";
constexpr std::string_view kTooManyAxes = "XNNPACK takes at most six axes";
constexpr std::string_view kHasDimOrder = "a tensor is stored in another order of axes";
constexpr std::string_view kOddArguments = "its arguments do not fit its operands";
constexpr std::string_view kNotLiteral = "an argument is known only at run time";
constexpr std::string_view kTooLarge = "the file would have to store too large a constant";
constexpr std::string_view kScalesFarApart = "its scales are too far apart for XNNPACK";
constexpr std::string_view kNoGain = "the rewrite would gain nothing";
constexpr std::string_view kHoldsFiller = "its input may hold a mask's filler";
constexpr std::string_view kSpreadsNan = "the faster form could spread a NaN that is now masked";
constexpr std::string_view kLastBitsMatter =
    "its result is rounded or compared, so last bits matter";
constexpr std::string_view kDenormalsMatter =
    "XNNPACK flushes denormals to zero, and a later op tells them apart";

}  // namespace modelwhy::passes
