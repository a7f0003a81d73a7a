// What a file may ask of the reader. docs/reference/files.md lists these.
#pragma once

#include <cstdint>
#include <opweave/pack/values.hpp>
#include <string>

namespace opweave::common {

inline constexpr std::uint64_t mebibyte = 1 << 20;

inline constexpr std::uint64_t most_directory_bytes = 64 * mebibyte;
/// Together, an archive's members may inflate to this, or to `most_inflation` times the archive if that is more.
inline constexpr std::uint64_t free_inflated_bytes = 1024 * mebibyte;
inline constexpr std::uint64_t most_inflation = 100;
inline constexpr std::uint64_t most_json_bytes = 512 * mebibyte;
inline constexpr std::size_t most_json_items = 2'000'000;
inline constexpr std::uint64_t most_pickle_bytes = 64 * mebibyte;
inline constexpr std::size_t most_pickle_steps = 4'000'000;
inline constexpr std::size_t most_nodes = 250'000;
inline constexpr std::size_t most_sharing_weights = 4096;
inline constexpr std::size_t most_rank = 64;
inline constexpr int most_nesting = 64;

[[noreturn]] inline void over_limit(const std::string& what, std::uint64_t limit, const char* unit = "") {
  fail(what + " is over the limit of " + std::to_string(limit) + unit);
}

[[noreturn]] inline void damaged(const std::string& what) { fail(what + "; download or save the model again"); }

/// A name from the file, for a message.
inline std::string in_quotes(std::string_view name) {
  constexpr std::size_t longest = 200;
  std::string text(name.substr(0, longest));
  for (char& c : text) {
    if (static_cast<unsigned char>(c) < ' ') c = '?';
  }
  return "'" + text + (name.size() > longest ? "...'" : "'");
}

}  // namespace opweave::common
