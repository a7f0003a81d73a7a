// What a subcommand is, and what they share. Each has a file of its own, and a line in main.cpp.
#pragma once

#include <opweave/opweave.hpp>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "console.hpp"

namespace opweave::cli {

enum Status : std::uint8_t { done = 0, failed = 1, misused = 2 };

struct Invocation {
  /// The config file's options, then the flags'.
  Config config;
  const Arguments& arguments;
  Console& console;
  /// What the command line was parsed by.
  const Syntax& program;
  const std::vector<Syntax>& commands;

  /// The last value of a flag that is not an option of Config, or "".
  [[nodiscard]] std::string value(const std::string& key) const;
  [[nodiscard]] bool json() const;
};

struct Command {
  /// Its operand and its own flags. -v and -q are added to every command, and --config and --json to each that takes
  /// options.
  Syntax syntax;
  /// The keys of the options of Config that it takes as flags. With no list, it takes them all.
  std::optional<std::vector<std::string>> options;
  Status (*run)(const Invocation& invocation);
};

Command export_command();
Command pretrained_command();
Command inspect_command();
Command packs_command();
Command ops_command();
Command explain_command();
Command new_pack_command();
Command completion_command();

/// The options that decide which rules run, whatever the model.
std::vector<std::string> rule_options();
/// Those, and the options that say how to read a model.
std::vector<std::string> model_options();
Status status_of(const std::vector<Problem>& problems);
/// Shows the problems, and gives the status that goes with them.
Status conclude(const Invocation& invocation, const std::vector<Problem>& problems);
/// Writes a listing to standard output. Throws if that fails.
void print(const std::string& text);
/// Aligned columns, with their cells escaped.
std::string table_of(const std::vector<std::vector<std::string>>& rows);

}  // namespace opweave::cli
