// opweave completion. The scripts are written from the syntax that the command line is parsed by.
#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "command.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;

bool is_operand(const Flag& flag) { return !flag.names.starts_with('-'); }

/// Whether a file or a folder may stand there, by the name that the help gives the value.
bool takes_path(const Flag& flag) {
  const std::string& value = is_operand(flag) ? flag.names : flag.value;
  return std::ranges::any_of(std::array{"FILE", "DIR", "MODEL", "SOURCE"},
                             [&](const char* word) { return value.find(word) != std::string::npos; });
}

bool has_path_operand(const Syntax& syntax) {
  return std::ranges::any_of(syntax.flags, [](const Flag& flag) { return is_operand(flag) && takes_path(flag); });
}

/// One flag for each name, with that of the help, which the parser adds.
std::vector<Flag> spellings_of(const Syntax& syntax) {
  std::vector<Flag> spellings{{.names = "-h", .help = "Print the help"}, {.names = "--help", .help = "Print the help"}};
  for (const Flag& flag : syntax.flags) {
    if (is_operand(flag)) continue;
    for (const std::string_view name : impl::split(flag.names, ","))
      spellings.push_back({flag.key, std::string(name), flag.value, flag.help});
  }
  return spellings;
}

std::string with_backslashes(std::string text, std::string_view before) {
  for (const char letter : before) boost::replace_all(text, cat(letter), cat('\\', letter));
  return text;
}

/// Sets the variables that the end of bash's function reads.
std::string bash_case(const std::string& pattern, const Syntax& syntax, const std::string& commands) {
  std::string flags;
  std::string paths;
  std::string others;
  for (const Flag& flag : spellings_of(syntax)) {
    flags += flag.names + ' ';
    if (!flag.value.empty()) (takes_path(flag) ? paths : others) += flag.names + ' ';
  }
  return cat("    ", pattern, ") flags='", flags, "' paths=' ", paths, "' others=' ", others, "' commands='", commands,
             "' files=", has_path_operand(syntax) ? "true" : "false", " ;;\n");
}

std::string bash_script(const Syntax& program, const std::vector<Syntax>& commands) {
  std::string names;
  std::string cases;
  for (const Syntax& command : commands) {
    names += command.name + ' ';
    cases += bash_case(command.name, command, "");
  }
  return cat(R"sh(_opweave() {
  local current=$2 previous=$3 command= word flags paths others commands files
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -* ]] || { command=$word; break; }
  done
  case $command in
)sh",
             cases, bash_case("*", program, names), R"sh(  esac
  COMPREPLY=()
  if [[ $others == *" $previous "* ]]; then
    return
  elif [[ $current == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$current")
  elif $files || [[ $paths == *" $previous "* ]]; then
    mapfile -t COMPREPLY < <(compgen -f -- "$current")
    compopt -o filenames
  else
    mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$current")
  fi
}
complete -F _opweave opweave
)sh");
}

std::string zsh_word(const std::string& text) {
  return cat(" \\\n      '", boost::replace_all_copy(text, "'", R"('\'')"), "'");
}

std::string zsh_flags(const Syntax& syntax) {
  std::string words;
  for (const Flag& flag : spellings_of(syntax)) {
    const std::string help = cat('[', with_backslashes(flag.help, "\\[]:"), ']');
    const std::string value = cat(':', with_backslashes(flag.value, ":"), ':', takes_path(flag) ? "_files" : " ");
    const char* joint = flag.names.starts_with("--") ? "=" : "+";
    words += zsh_word(flag.value.empty() ? cat('*', flag.names, help) : cat('*', flag.names, joint, help, value));
  }
  return words;
}

std::string zsh_script(const Syntax& program, const std::vector<Syntax>& commands) {
  std::string names;
  std::string cases;
  for (const Syntax& command : commands) {
    names += zsh_word(cat(command.name, ':', command.summary));
    cases += cat("    argument:", command.name, ") _arguments", zsh_flags(command),
                 has_path_operand(command) ? zsh_word("*:file:_files") : "", " ;;\n");
  }
  return cat("_opweave() {\n  local context line state state_descr\n  local -A opt_args\n  local -a commands=(", names,
             ")\n  _arguments", zsh_flags(program), zsh_word("1:command:->command"), zsh_word("*::argument:->argument"),
             " && return\n  case $state:$words[1] in\n    command:*) _describe command commands ;;\n", cases,
             "  esac\n}\ncompdef _opweave opweave\n");
}

std::string fish_line(const std::string& condition, const std::string& what, const std::string& help) {
  return cat("complete -c opweave -n '", condition, "' ", what, " -d '", with_backslashes(help, "\\'"), "'\n");
}

std::string fish_flags(const std::string& condition, const Syntax& syntax) {
  std::string lines = has_path_operand(syntax) ? "" : cat("complete -c opweave -n '", condition, "' -f\n");
  for (const Flag& flag : spellings_of(syntax)) {
    std::string what = flag.names.starts_with("--") ? "-l " + flag.names.substr(2) : "-s " + flag.names.substr(1);
    if (!flag.value.empty()) what += takes_path(flag) ? " -r -F" : " -x";
    lines += fish_line(condition, what, flag.help);
  }
  return lines;
}

std::string fish_script(const Syntax& program, const std::vector<Syntax>& commands) {
  std::string lines = fish_flags("__fish_use_subcommand", program);
  for (const Syntax& command : commands) {
    lines += fish_line("__fish_use_subcommand", "-a " + command.name, command.summary);
    lines += fish_flags("__fish_seen_subcommand_from " + command.name, command);
  }
  return lines;
}

Status run_completion(const Invocation& invocation) {
  const std::map<std::string, decltype(&bash_script)> writers{
      {"bash", bash_script}, {"fish", fish_script}, {"zsh", zsh_script}};
  const std::string shell = invocation.value("shell");
  const auto writer = writers.find(shell);
  if (writer == writers.end())
    throw ConfigError(cat("there is no completion for '", shell, "'; name bash, zsh or fish"));
  print(writer->second(invocation.program, invocation.commands));
  return done;
}

}  // namespace

Command completion_command() {
  return {{"completion",
           "Print a script that makes a shell complete opweave's commands and flags",
           {{"shell", "SHELL", "", "bash, zsh or fish"}}},
          std::vector<std::string>(),
          run_completion};
}

}  // namespace opweave::cli
