// The syntax that the text of both graphs has: see ir/listing/listing.hpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opweave::impl::text {

struct Statement;

/// A use, a definition, a literal, a list or a subgraph.
struct Term {
  enum class Kind : std::uint8_t { value, word, string, list, tuple, block };

  Kind kind = Kind::word;
  std::string text;         ///< a value's name, a word such as None or 1.5, or a string's content
  std::string type;         ///< of a value that is being defined
  std::string keyword;      ///< of an argument, if it has one
  std::vector<Term> items;  ///< of a list or a tuple; a block's inputs
  std::vector<Statement> body;
};

struct Statement {
  std::vector<Term> results;
  std::string prefix;  ///< "check" or "or", if one stands before the operator
  std::string op;      ///< "return" for the last one of a body
  std::vector<Term> arguments;
  std::string comment;
};

/// The whole text as a block, whose own `text` is the heading, such as "onnx 18". Throws std::runtime_error.
Term parse(std::string_view source);

/// "f32[n, 3]" as "f32" and the sizes.
std::pair<std::string, std::vector<std::string>> split_type(std::string_view type);

}  // namespace opweave::impl::text
