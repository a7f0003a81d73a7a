// Text from a model is a stranger's: these keep it from acting on a terminal or breaking out of JSON or HTML.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opweave::core {

/// Control characters, characters that reorder text and bytes that are not UTF-8 become `\n`, `\x1b` or `\u202e`.
std::string printable(std::string_view text);
/// With its quotes. A byte that is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);
/// Printable, and safe between tags and in a quoted attribute.
std::string html_text(std::string_view text);
/// A path as a URI reference: relative if the path is.
std::string uri_of(std::string_view path);

/// The shortest text that reads back as `value`, as Python writes it: "1.0", "1e-05", "inf".
std::string float_text(double value);
/// With this many significant digits, at most 17.
std::string rounded_text(double value, int digits);
/// "512 B", "1.5 MiB"
std::string size_text(std::uint64_t bytes);
/// "1 node", "3 nodes"
std::string counted(std::size_t count, std::string_view noun);

}  // namespace opweave::core
