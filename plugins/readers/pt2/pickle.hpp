// Python's pickles, read as plain data. Nothing is imported or called: a call is only recorded.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace opweave::pt2 {

/// Objects may be shared, and may hold themselves.
struct Pickled {
  enum class Kind : std::uint8_t { none, truth, integer, real, text, sequence, dict, global, call, persistent, other };

  Kind kind = Kind::none;
  std::int64_t integer = 0;  ///< also of a truth
  double real = 0;
  std::string_view text;  ///< of a global: "module.name"
  /// Of a dict: keys and values in turn. Of a call: the callee, its arguments' sequence and perhaps the state that the
  /// result is given. Of a persistent id: that.
  std::vector<Pickled*> items;

  /// Fails if there is no such item.
  const Pickled& operator[](std::size_t index) const;
  /// Fails if it is of another kind.
  [[nodiscard]] const Pickled& as(Kind expected) const;
};

class Pickle {
 public:
  /// Fails if `bytes` is no pickle of protocol 2 to 5.
  explicit Pickle(std::string bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  [[nodiscard]] const Pickled& root() const { return *root_; }

 private:
  class Machine;
  std::string bytes_;
  std::deque<Pickled> objects_;
  std::deque<std::string> names_;
  const Pickled* root_;
};

}  // namespace opweave::pt2
