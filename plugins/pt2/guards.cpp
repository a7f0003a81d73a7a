#include "guards.hpp"

#include <charconv>

namespace opweave::pt2 {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::string_view size_call = ".size()[";

struct SizeReference {
  std::size_t length;  ///< of its text
  std::string text;    ///< as the user knows it
  Arg size;
};

/// L['batch']['ids'][0].mask is the input batch_ids_0_mask. With **kwargs, the first part is no part of the name.
const InputsByName::value_type* input_at(std::string_view path, const InputsByName& inputs) {
  std::string name;
  std::size_t second_part = 0;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find_first_of("[]'."));
    path.remove_prefix(std::max<std::size_t>(part.size(), 1));
    if (part.empty()) continue;
    if (!name.empty()) name += '_';
    if (second_part == 0) second_part = name.size();
    name += part;
  }
  auto found = inputs.find(name);
  if (found == inputs.end()) found = inputs.find(name.substr(second_part));
  return found != inputs.end() ? &*found : nullptr;
}

/// Reads `L['x'].size()[1]` at the front of `text`.
std::optional<SizeReference> size_reference(std::string_view text, const InputsByName& inputs) {
  constexpr std::size_t longest = 512;
  text = text.substr(0, longest);
  text = text.substr(0, text.find(' '));
  const std::size_t call = text.find(size_call);
  if (!text.starts_with("L[") || call == nowhere || text.find("L[", 1) < call) return std::nullopt;
  const auto* input = input_at(text.substr(1, call - 1), inputs);
  std::size_t axis = 0;
  const auto [end, error] = std::from_chars(text.data() + call + size_call.size(), text.data() + text.size(), axis);
  const auto length = static_cast<std::size_t>(end - text.data()) + 1;
  if (input == nullptr || error != std::errc() || length > text.size()) return std::nullopt;
  const std::optional<Args> shape = input->second.type().shape;
  return SizeReference{length, input->first + ".shape[" + std::to_string(axis) + "]",
                       shape && axis < shape->size() ? (*shape)[axis] : Arg()};
}

}  // namespace

std::optional<std::string> assumption_of(std::string_view guard, const InputsByName& inputs) {
  std::string text;
  std::string operators;
  Args sizes;
  while (!guard.empty()) {
    if (const auto reference = guard.starts_with("L[") ? size_reference(guard, inputs) : std::nullopt) {
      text += reference->text;
      sizes.push_back(reference->size);
      guard.remove_prefix(reference->length);
    } else {
      text += guard.front();
      operators += guard.front();
      guard.remove_prefix(1);
    }
  }
  const bool harmless = operators == " == " && sizes.size() == 2 && !sizes[0].is_none() && sizes[0].same_as(sizes[1]);
  return harmless ? std::nullopt : std::optional(text);
}

}  // namespace opweave::pt2
