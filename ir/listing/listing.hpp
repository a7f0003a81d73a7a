// What the text of both graphs shares: one statement a line, subgraphs in braces, and a unique name for each value.
//
//   %y: f32[batch, 8] = Op(%x, name=1)  # a comment
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

class Listing {
 public:
  /// "%wish" with only letters, digits, '_' and '.', or a number if there is no wish. One id keeps its name.
  const std::string& name(std::size_t id, std::string_view wish);
  [[nodiscard]] bool has_name(std::size_t id) const { return names_.contains(id); }

 private:
  std::map<std::size_t, std::string> names_;
  std::set<std::string> taken_;
  std::map<std::string, std::size_t> repeats_;
  std::size_t next_number_ = 0;
};

/// A statement on a line of its own. The comment may be empty.
std::string listing_line(int depth, std::string_view statement, std::string_view comment = {});
/// "(inputs) {", then the lines, then "}" at `depth`.
std::string listing_block(int depth, std::string_view inputs, std::string_view lines);
/// "constant(1, 2)" or "weight(0.5)". The elements of a large one are "...", and are not read.
std::string listing_tensor(const Tensor& tensor, bool is_weight);

}  // namespace opweave::impl
