// The opweave command: turns the flags into a Config, and runs a subcommand.
#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <system_error>

#include "command.hpp"
#include "support/os/crash.hpp"
#include "support/os/streams.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;

std::vector<Command> all_commands() {
  return {export_command(), pretrained_command(), inspect_command(),  packs_command(),
          ops_command(),    explain_command(),    new_pack_command(), completion_command()};
}

std::vector<Flag> verbosity_flags() {
  return {{"verbose", "-v,--verbose", "", "Log each pass, and list every place where a problem occurs"},
          {"quiet", "-q,--quiet", "", "Print only errors"}};
}

Syntax program_syntax() {
  Syntax syntax{"opweave",
                "Exports a saved PyTorch program to ONNX, at any opset that its packs cover.",
                {{"version", "--version", "", "Print the version"},
                 {"prefix", "--prefix", "", "Print the folder that opweave is installed in, for CMake"}}};
  for (const Flag& flag : verbosity_flags()) syntax.flags.push_back(flag);
  return syntax;
}

Syntax full_syntax(const Command& command) {
  Syntax syntax = command.syntax;
  for (const Option& option : Config::options()) {
    const bool taken = !command.options || std::ranges::count(*command.options, option.key) > 0;
    if (!taken || option.flag.empty()) continue;
    syntax.flags.push_back(
        {cat(option.key), cat(option.key == "output" ? "-o," : "", option.flag), cat(option.value), cat(option.help)});
  }
  if (!command.options || !command.options->empty()) {
    syntax.flags.push_back({"config", "--config", "FILE", "A YAML file of options; a flag beats it"});
    syntax.flags.push_back({"json", "--json", "", "Print the result as JSON"});
  }
  for (const Flag& flag : verbosity_flags()) syntax.flags.push_back(flag);
  return syntax;
}

/// What is wrong with the command line, or "".
std::string mistake_in(const Arguments& arguments, const std::vector<Syntax>& commands) {
  std::vector<std::string> known;
  if (arguments.command == commands.size()) {
    for (const Syntax& command : commands) known.push_back(command.name);
    if (arguments.unknown.empty()) return "name a command: " + impl::join(known, ", ");
    return cat("unknown command '", arguments.unknown[0], "'", impl::suggestion(arguments.unknown[0], known));
  }
  for (const char* key : {"json", "verbose", "quiet"}) {
    const std::string value = arguments.last(key);
    if (!value.empty() && value != "true" && value != "false") {
      return cat("--", key, ": '", value, "' is neither true nor false");
    }
  }
  if (arguments.unknown.empty()) return arguments.mistake;
  const std::string& word = arguments.unknown[0];
  if (!word.starts_with('-')) return cat("unexpected argument '", word, "'");
  for (const Flag& flag : commands[arguments.command].flags) known.emplace_back(impl::split(flag.names, ",").back());
  const std::string flag = word.substr(0, word.find('='));
  return cat("unknown flag '", flag, "'", impl::suggestion(flag, known));
}

Config config_of(const Arguments& arguments) {
  Config config;
  if (const auto file = arguments.values.find("config"); file != arguments.values.end()) {
    if (file->second.size() > 1) throw ConfigError("--config is given more than once");
    config = Config::load(file->second[0]);
  }
  for (const Option& option : Config::options()) {
    const auto given = arguments.values.find(cat(option.key));
    if (given != arguments.values.end()) config.set(option.key, given->second);
  }
  return config;
}

Verbosity verbosity_of(const Arguments& arguments) {
  if (arguments.last("quiet") == "true") return Verbosity::quiet;
  return arguments.last("verbose") == "true" ? Verbosity::verbose : Verbosity::normal;
}

std::string installation_prefix() {
  std::error_code unknown;
  return boost::dll::program_location(unknown).parent_path().parent_path().string();
}

/// What the command line asks about opweave itself, or "".
std::string answer_to(const Arguments& arguments) {
  if (arguments.last("prefix") == "true") return installation_prefix() + '\n';
  if (arguments.last("version") == "true") return cat("opweave ", version(), '\n');
  return arguments.help;
}

void name_the_running_plugin() {
  const char* op = nullptr;
  const char* plugin = opw_running_plugin(&op);
  if (plugin == nullptr) return;
  impl::write_last_words({"error: the plugin '", plugin, "' crashed", *op != '\0' ? " while it handled " : "", op,
                          "\n  help: tell its author; --disable ", plugin, " runs without it\n"});
}

Status run(int argc, const char* const* argv) {
  impl::on_crash(name_the_running_plugin);
  impl::occupy_closed_streams();
  const std::vector<Command> commands = all_commands();
  std::vector<Syntax> syntaxes;
  syntaxes.reserve(commands.size());
  for (const Command& command : commands) syntaxes.push_back(full_syntax(command));
  const Syntax program = program_syntax();
  const Arguments arguments = parse_arguments(argc, argv, program, syntaxes);

  Console console(verbosity_of(arguments));
  Problem problem{.id = Diagnostic::bad_config};
  try {
    if (const std::string answer = answer_to(arguments); !answer.empty()) {
      print(answer);
      return done;
    }
    problem.message = mistake_in(arguments, syntaxes);
    if (problem.message.empty())
      return commands[arguments.command].run({config_of(arguments), arguments, console, program, syntaxes});
    const std::string command = arguments.command < commands.size() ? syntaxes[arguments.command].name + ' ' : "";
    problem.next_steps = {cat("see `opweave ", command, "--help`")};
  } catch (const ConfigError& error) {
    problem.message = error.what();
  } catch (const std::system_error& error) {
    problem = {.id = Diagnostic::write_failed, .message = error.what()};
  } catch (const std::exception& error) {
    problem = {.id = Diagnostic::internal_error, .message = error.what()};
  }
  console.show(std::vector{problem});
  return status_of({problem});
}

}  // namespace
}  // namespace opweave::cli

int main(int argc, char** argv) { return opweave::cli::run(argc, argv); }
