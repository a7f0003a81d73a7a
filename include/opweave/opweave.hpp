// The host API: export models from inside an application. Nothing is global, and nothing is printed.
#pragma once

#include <opweave/abi.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <opweave/config.hpp>
#include <opweave/inspection.hpp>
#include <opweave/report.hpp>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace opweave {

OPW_EXPORT const char* version();

/// A plugin that was found.
struct PackInfo {
  std::string name;
  std::filesystem::path path;
  std::string kind;  ///< "opset", "domain", "reader", "verifier" or "profiles"
  int first_opset = 0;
  int last_opset = 0;  ///< with first_opset, what an opset pack covers
  std::size_t rules = 0;
  bool built_in = false;
  bool on = false;
};

/// A source operator that some pack declares.
struct OperatorInfo {
  std::string name;
  std::string schema;
  std::string pack;
  /// The rules that may run at the exporter's opset, in the order in which they are tried.
  std::vector<RuleInfo> rules;
  /// The others, each with the reason.
  std::vector<Attempt> excluded;
};

/// The plugins that were found. Copies share them; once filled, it may serve several threads.
class OPW_EXPORT Catalog {
 public:
  Catalog();

  /// Searches the config's folders, then OPWEAVE_PLUGIN_PATH, then the folder installed beside the library.
  static Catalog discover(const Config& config = {});
  /// Loads each library in a folder, or one library. Of two packs with one name, the first found stays.
  /// Finding a domain pack does not switch it on.
  void scan(const std::filesystem::path& path);
  /// A warning for each library that was skipped.
  [[nodiscard]] const std::vector<Problem>& problems() const;

  /// What the author of the pack in this library would want to know: bad schemas, ties with the packs that were found,
  /// rules that can never run, and blacklist entries with no replacement.
  [[nodiscard]] std::vector<Problem> check(const std::filesystem::path& library) const;

  struct State;

 private:
  friend class Exporter;
  std::shared_ptr<State> state_;
};

/// Ways to follow a run. Each may be empty, and is called on the run's thread.
struct Callbacks {
  /// A line after each pass.
  std::function<void(std::string_view text)> log;
  /// Bytes of the model that are written.
  std::function<void(std::uint64_t done, std::uint64_t total)> progress;
  /// Is asked often. True ends the run as a failure.
  std::function<bool()> cancelled;
  /// A graph as text, for each pass of Config::print_after.
  std::function<void(std::string_view text)> print;
};

/// A pack that lives in the host's own code. <opweave/embed.hpp> makes one from a lambda.
struct HostPack {
  std::string name;
  /// As opw_plugin::describe.
  std::function<const char*(const opw_api* api, opw_pack* pack)> describe;
};

/// A file; its bytes, which must outlive the run; or a program that the host builds, from built_by of embed.hpp.
using Source = std::variant<std::filesystem::path, std::span<const std::byte>, HostPack>;
/// A file, or a vector that gets the model's bytes if the run succeeds.
using Destination = std::variant<std::filesystem::path, std::vector<std::byte>*>;

/// Exports with one config. It throws nothing: failures come back in the report.
/// Its const functions may run on several threads at once.
class OPW_EXPORT Exporter {
 public:
  Exporter(const Catalog& catalog, Config config);
  Exporter(Exporter&&) noexcept;
  Exporter& operator=(Exporter&&) noexcept;
  ~Exporter();

  /// What is wrong with the config and the packs, whatever the model. A run reports these too.
  [[nodiscard]] std::vector<Problem> problems() const;
  [[nodiscard]] std::vector<PackInfo> packs() const;
  [[nodiscard]] std::vector<OperatorInfo> operators() const;

  /// Whether some rule for this operator, such as "aten::add.Tensor", may run at the exporter's opset.
  [[nodiscard]] bool has_rule(std::string_view op) const;

  // Each of these three gives a problem if it fails, and then changes nothing.

  /// Puts a pack on top of all others, in place of an earlier one with its name.
  [[nodiscard]] std::optional<Problem> add(const HostPack& pack);
  /// Takes a pack from `add` away again.
  [[nodiscard]] std::optional<Problem> remove(std::string_view pack);
  /// Switches a pack or an operator's rules off, as Config::disable does.
  [[nodiscard]] std::optional<Problem> disable(const std::string& what);

  /// After a failure there is no new model, and an older one is untouched.
  [[nodiscard]] Report run(const Source& model, const Destination& output, const Callbacks& callbacks = {}) const;
  /// Tries every opset, and writes nothing.
  [[nodiscard]] Inspection inspect(const std::filesystem::path& model) const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace opweave
