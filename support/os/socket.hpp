// A connected socket that the parent process handed down.
#pragma once

#include <functional>
#include <optional>
#include <span>

namespace opweave::impl {

class Socket {
 public:
  /// None unless the environment variable holds the number of an open socket.
  static std::optional<Socket> inherited(const char* variable);

  /// Both return false if the other end is gone. They call `waiting` every 50 ms, which may throw.
  [[nodiscard]] bool send(std::span<const std::byte> bytes, const std::function<void()>& waiting) const;
  [[nodiscard]] bool receive(std::span<std::byte> bytes, const std::function<void()>& waiting) const;

 private:
  explicit Socket(int number) : number_(number) {}

  int number_;
};

}  // namespace opweave::impl
