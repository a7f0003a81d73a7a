#include "support/os/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace opweave::impl {
namespace {

/// Calls `transfer` with the bytes that are left until none are.
template <class Bytes, class Transfer>
bool transfer_all(pollfd ready, Bytes bytes, const std::function<void()>& waiting, Transfer transfer) {
  constexpr int milliseconds = 50;
  for (; !bytes.empty(); waiting()) {
    if (::poll(&ready, 1, milliseconds) <= 0) continue;
    const ssize_t moved = transfer(bytes);
    if (moved < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(moved));
  }
  return true;
}

}  // namespace

std::optional<Socket> Socket::inherited(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets it here
  int number = -1;
  if (text != nullptr) std::from_chars(text, text + std::string_view(text).size(), number);
  struct stat status{};
  return ::fstat(number, &status) == 0 && S_ISSOCK(status.st_mode) ? std::optional(Socket(number)) : std::nullopt;
}

bool Socket::send(std::span<const std::byte> bytes, const std::function<void()>& waiting) const {
  return transfer_all({.fd = number_, .events = POLLOUT}, bytes, waiting, [&](auto rest) {
    return ::send(number_, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  });
}

bool Socket::receive(std::span<std::byte> bytes, const std::function<void()>& waiting) const {
  return transfer_all({.fd = number_, .events = POLLIN}, bytes, waiting,
                      [&](auto rest) { return ::recv(number_, rest.data(), rest.size(), MSG_DONTWAIT); });
}

}  // namespace opweave::impl
