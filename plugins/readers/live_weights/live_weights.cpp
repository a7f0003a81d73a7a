// The weights of a live model, which the parent process serves on a socket that it has handed down.
// python/opweave/_weights.py is the other end.
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <map>
#include <memory>
#include <opweave/reader.hpp>

namespace opweave::live_weights {
namespace {

constexpr std::string_view scheme = "socket:";

/// A storage, an offset and a length. For the storage -1 a weight's name of that length follows.
using Request = std::array<std::int64_t, 3>;

/// The answer about a weight begins with this. Its sizes and its strides follow.
struct Description {
  std::int64_t storage;  ///< -1 if there is no such weight
  std::int64_t length;
  std::int64_t dtype;
  std::int64_t offset;
  std::int64_t rank;
};

class Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {}

  void read(std::int64_t storage, std::uint64_t offset, std::span<std::byte> out) {
    const std::scoped_lock lock(mutex_);
    ask({storage, static_cast<std::int64_t>(offset), std::ssize(out)});
    receive(out);
  }

  Description describe(const std::string& name, WeightLayout& layout) {
    constexpr std::int64_t highest_rank = 64;
    const std::scoped_lock lock(mutex_);
    ask({-1, 0, std::ssize(name)});
    send(std::as_bytes(std::span(name)));
    Description found{};
    receive(std::as_writable_bytes(std::span(&found, 1)));
    if (found.rank < 0 || found.rank > highest_rank) fail("the weight '" + name + "' has too many dimensions");
    layout = {static_cast<DType>(found.dtype), Ints(found.rank), Ints(found.rank), found.offset};
    for (Ints* numbers : {&layout.shape, &layout.strides}) receive(std::as_writable_bytes(std::span(*numbers)));
    return found;
  }

 private:
  template <class Bytes, class Transfer>
  static void transfer_all(Bytes bytes, Transfer transfer) {
    while (!bytes.empty()) {
      const ssize_t moved = transfer(bytes);
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) fail("the process that holds the weights does not answer");
      bytes = bytes.subspan(static_cast<std::size_t>(moved));
    }
  }
  void send(std::span<const std::byte> bytes) const {
    transfer_all(bytes, [&](auto rest) { return ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL); });
  }
  void receive(std::span<std::byte> bytes) const {
    transfer_all(bytes, [&](auto rest) { return ::recv(socket_, rest.data(), rest.size(), MSG_WAITALL); });
  }
  void ask(const Request& request) const { send(std::as_bytes(std::span(request))); }

  int socket_;
  std::mutex mutex_;
};

Attributes find_weights(Reader& reader, std::string_view source, const std::vector<std::string>& names) {
  if (!source.starts_with(scheme)) decline("it is no socket");
  int socket = -1;
  std::from_chars(source.begin() + scheme.size(), source.end(), socket);
  const auto connection = std::make_shared<Connection>(socket);
  std::map<std::int64_t, StorageId> storages;
  Attributes weights;
  for (const std::string& name : names) {
    WeightLayout layout;
    const Description found = connection->describe(name, layout);
    if (found.storage < 0) continue;
    if (!storages.contains(found.storage)) {
      const auto read = [connection, storage = found.storage](std::uint64_t offset, std::span<std::byte> out) {
        connection->read(storage, offset, out);
      };
      storages[found.storage] = reader.storage(name, read, static_cast<std::uint64_t>(found.length));
    }
    weights.push_back({name, reader.weight(name, storages.at(found.storage), layout)});
  }
  return weights;
}

}  // namespace
}  // namespace opweave::live_weights

OPWEAVE_PACK(pack, "live_weights") { opweave::add_weight_source(pack, "socket", opweave::live_weights::find_weights); }
