// Parses the command line. It knows nothing of opweave, so that CLI11 is seldom compiled again.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace opweave::cli {

struct Flag {
  std::string key;
  std::string names;  ///< "-o,--output"; without dashes, an operand, which is optional in brackets
  std::string value;  ///< what it takes; empty for a switch
  std::string help;
};

struct Syntax {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
};

struct Arguments {
  /// If it is not empty, the help, and there is nothing else to do.
  std::string help;
  std::size_t command = 0;
  /// By key, a value for each time that the flag was given. A bare switch has "true".
  std::map<std::string, std::vector<std::string>> values;
  /// Words that no flag or command took.
  std::vector<std::string> unknown;
  /// What else is wrong, if anything.
  std::string mistake;

  /// The last value of a flag, or "".
  [[nodiscard]] std::string last(const std::string& key) const {
    const auto found = values.find(key);
    return found == values.end() ? "" : found->second.back();
  }
};

/// With no command on the line, `command` is the number of commands.
Arguments parse_arguments(int argc, const char* const* argv, const Syntax& program,
                          const std::vector<Syntax>& commands);

}  // namespace opweave::cli
