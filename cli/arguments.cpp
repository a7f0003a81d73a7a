#include "arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

namespace opweave::cli {
namespace {

using Options = std::map<std::string, CLI::Option*>;

Options declare(CLI::App& app, const std::vector<Flag>& flags) {
  Options options;
  for (const Flag& flag : flags) {
    CLI::Option* option = nullptr;
    if (!flag.names.starts_with('-')) {
      const bool optional = flag.names.starts_with('[');
      option = app.add_option(optional ? flag.names.substr(1, flag.names.size() - 2) : flag.names)
                   ->required(!optional)
                   ->type_name("");
    } else if (flag.value.empty()) {
      option = app.add_flag(flag.names)->take_all();
    } else {
      option = app.add_option(flag.names)->expected(1)->take_all()->type_name(flag.value);
    }
    options[flag.key] = option->description(flag.help);
  }
  return options;
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv, const Syntax& program,
                          const std::vector<Syntax>& commands) {
  CLI::App app(program.summary, program.name);
  app.allow_extras()->require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  const Options shared = declare(app, program.flags);
  std::vector<Options> options;
  options.reserve(commands.size());
  for (const Syntax& command : commands) {
    // Declaring the flags of every command would be a noticeable part of a small export.
    const bool is_named = std::find(argv, argv + argc, command.name) != argv + argc;
    CLI::App& own = *app.add_subcommand(command.name, command.summary);
    options.push_back(is_named ? declare(own, command.flags) : Options());
  }

  Arguments arguments;
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success&) {
    arguments.help = app.help();
  } catch (const CLI::ParseError& error) {
    arguments.mistake = error.what();
  }
  arguments.unknown = app.remaining(true);
  std::erase(arguments.unknown, "--");

  const auto collect = [&](const Options& declared) {
    for (const auto& [key, option] : declared) {
      for (const std::string& value : option->results()) arguments.values[key].push_back(value);
    }
  };
  collect(shared);
  while (arguments.command < commands.size() && !app.got_subcommand(commands[arguments.command].name)) {
    ++arguments.command;
  }
  if (arguments.command < commands.size()) collect(options[arguments.command]);
  return arguments;
}

}  // namespace opweave::cli
