// The host API: export models from inside an application. Nothing is global, and nothing is printed.
// It is all inline, over the C interface, so it works with any compiler and C++ runtime.
#pragma once

#include <opweave/host.h>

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

inline const char* version() { return opw_version(); }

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
  std::string version;  ///< empty if the pack states none
  bool hidden = false;  ///< another pack of this name is used instead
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
class Catalog {
 public:
  inline Catalog();

  /// Searches the config's folders, then OPWEAVE_PLUGIN_PATH, then the folder installed beside the library.
  inline static Catalog discover(const Config& config = {});
  /// Loads each library in a folder, or one library. Of two packs with one name, the first found is used, unless the
  /// other is built in. Finding a domain pack does not switch it on.
  inline void scan(const std::filesystem::path& path);
  /// A warning for each library that was skipped.
  [[nodiscard]] inline const std::vector<Problem>& problems() const;

  /// What the author of the pack in this library would want to know: bad schemas, ties with the packs that were found,
  /// rules that can never run, and blacklist entries with no replacement.
  [[nodiscard]] inline std::vector<Problem> check(const std::filesystem::path& library) const;

 private:
  friend class Exporter;

  struct Shared {
    detail::Result object;
    std::vector<Problem> problems;
  };
  std::shared_ptr<Shared> shared_;
};

enum class LogLevel : std::uint8_t {
  debug = OPW_LOG_DEBUG,
  info = OPW_LOG_INFO,
  warning = OPW_LOG_WARNING,
  error = OPW_LOG_ERROR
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
  /// The lines of `log`, and one for each warning and error.
  std::function<void(LogLevel level, std::string_view text)> log_with_level;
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
class Exporter {
 public:
  inline Exporter(const Catalog& catalog, Config config);
  Exporter(Exporter&&) noexcept = default;
  Exporter& operator=(Exporter&&) noexcept = default;
  ~Exporter() = default;

  /// What is wrong with the config and the packs, whatever the model. A run reports these too.
  [[nodiscard]] inline std::vector<Problem> problems() const;
  [[nodiscard]] inline std::vector<PackInfo> packs() const;
  [[nodiscard]] inline std::vector<OperatorInfo> operators() const;

  /// Whether some rule for this operator, such as "aten::add.Tensor", may run at the exporter's opset.
  [[nodiscard]] inline bool has_rule(std::string_view op) const;

  // Each of these three gives a problem if it fails, and then changes nothing.

  /// Puts a pack on top of all others, in place of an earlier one with its name.
  [[nodiscard]] inline std::optional<Problem> add(const HostPack& pack);
  /// Takes a pack from `add` away again.
  [[nodiscard]] inline std::optional<Problem> remove(std::string_view pack);
  /// Switches a pack or an operator's rules off, as Config::disable does.
  [[nodiscard]] inline std::optional<Problem> disable(const std::string& what);

  /// After a failure there is no new model, and an older one is untouched.
  [[nodiscard]] inline Report run(const Source& model, const Destination& output,
                                  const Callbacks& callbacks = {}) const;
  /// Tries every opset, and writes nothing.
  [[nodiscard]] inline Inspection inspect(const std::filesystem::path& model) const;
  /// Converts the model, and writes nothing. Report::dispatches says for each node which rule took it, and why each
  /// other rule, pattern and rewrite did not.
  [[nodiscard]] inline Report explain(const std::filesystem::path& model) const;

 private:
  detail::Result object_;
};

}  // namespace opweave

#include <opweave/detail/host_calls.hpp>  // IWYU pragma: keep
