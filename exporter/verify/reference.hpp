// PyTorch's results for any inputs. The Python package starts the command with a socket, and answers on it.
#pragma once

#include <filesystem>

#include "exporter/verify/data_sets.hpp"
#include "support/json.hpp"
#include "support/os/socket.hpp"

namespace opweave::impl {

/// A message is a series of parts, each with its length in front. python/opweave/_reference.py is the other end.
class Reference {
 public:
  struct Answer {
    std::optional<Expected> expected;
    std::string error;  ///< what PyTorch raised instead
  };

  /// `source` is the file that is being exported.
  Reference(const Subject& subject, std::filesystem::path source);

  /// False if no PyTorch is at hand, or once it has turned out that it cannot run this program.
  [[nodiscard]] bool available() const { return socket_.has_value(); }
  /// Why not, in the second case.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  void give_up(std::string why);

  // These throw ExportError.

  /// For each required input a live model's example, or null.
  Tensors examples();
  /// Gives the results of `modules` too, where it can. A `round` above 0 disturbs the rounding and the ties.
  Answer run(const Arrays& inputs, const std::vector<std::string>& modules = {}, int round = 0);

 private:
  /// The arrays of the reply, or none and why.
  std::optional<Arrays> ask(const Json& request, const Tensors& tensors, std::string& error);
  void send_part(std::span<const std::byte> bytes) const;
  [[nodiscard]] std::string receive_part() const;

  const Subject& subject_;
  std::filesystem::path source_;
  std::optional<Socket> socket_;
  std::string obstacle_;
};

}  // namespace opweave::impl
