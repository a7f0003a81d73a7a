// Text for people to read. A model's own text is untrusted, so it may not act on a terminal or break out of HTML.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opweave::impl {

/// Control characters, characters that reorder text and bytes that are not UTF-8 become `\n`, `\x1b` or `\u202e`.
std::string printable(std::string_view text);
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
/// "[2, 3]"
std::string list_text(const std::vector<std::int64_t>& numbers);
/// "1 node", "3 nodes"
std::string counted(std::size_t count, std::string_view noun);

}  // namespace opweave::impl
