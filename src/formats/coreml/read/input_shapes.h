#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/coreml/program.h"

// The shapes that flexible inputs take.
namespace modelwhy::coreml {

bool accepts(const Input& input, const Ints& shape);

// The shape that `input` has when others have the `given` ones, as an attention mask follows its
// tokens. A model does not say which axes are one, so those with the same choices are taken to be.
std::optional<Ints> following_shape(const Input& input, const std::vector<Input>& inputs,
                                    const std::map<std::string, Ints>& given);

}  // namespace modelwhy::coreml
