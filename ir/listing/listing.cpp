#include "ir/listing/listing.hpp"

#include <algorithm>
#include <cctype>

#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {

const std::string& Listing::name(std::size_t id, std::string_view wish) {
  std::string& name = names_[id];
  if (!name.empty()) return name;
  std::string stem = wish.empty() ? cat(next_number_++) : std::string(wish);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '_');
  name = '%' + stem;
  while (!taken_.insert(name).second) name = cat('%', stem, '_', ++repeats_[stem]);
  return name;
}

std::string listing_line(int depth, std::string_view statement, std::string_view comment) {
  return cat(std::string(std::size_t{2} * depth, ' '), statement, comment.empty() ? "" : "  # ", printable(comment),
             '\n');
}

std::string listing_block(int depth, std::string_view inputs, std::string_view lines) {
  return cat('(', inputs, ") {\n", lines, std::string(std::size_t{2} * depth, ' '), '}');
}

std::string listing_tensor(const Tensor& tensor, bool is_weight) {
  constexpr std::int64_t most_elements = 8;
  std::vector<std::string> elements;
  if (tensor.numel() > most_elements) {
    elements = {"..."};
  } else if (is_floating(tensor.dtype())) {
    for (const double element : tensor.reals()) elements.push_back(rounded_text(element, 7));
  } else {
    for (const std::int64_t element : tensor.integers()) elements.push_back(cat(element));
  }
  return cat(is_weight ? "weight(" : "constant(", join(elements, ", "), ')');
}

}  // namespace opweave::impl
