#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>
#include <re2/re2.h>

#include <tenter/shell/paths.hpp>
#include <tenter/shell/secrets.hpp>
#include <tenter/tools/git.hpp>
#include <tenter/tools/guard.hpp>

#include "changes/file_kinds.hpp"
#include "risk/risk_rule.hpp"

namespace tenter::risk {
namespace {

bool is_secret(const FileUse& use) {
  return (!use.is_guess && holds_secrets(use.path)) ||
         std::ranges::any_of(
             use.found, [](const ResolvedPath& file) { return holds_secrets(file.real.native()); });
}

/// `cp .env .env.backup` shows nothing, and the copy is guarded like the original.
bool is_copied_to_secret(const FileUse& use, const CallFacts& facts) {
  if (use.command == shell::no_command) return false;
  const Command& command = facts.analysis.commands[use.command];
  if (command.program != "cp" || command.args.empty() || !facts.is_in_workspace(use.path))
    return false;
  const std::string copy = shell::absolute_path(command.directory, command.args.back().text);
  return holds_secrets(copy) && facts.is_in_workspace(copy);
}

/// `export $(cat .env | xargs)` shows no more than `source .env` does.
bool is_loaded(const FileUse& use, const CallFacts& facts) {
  return use.command != shell::no_command &&
         std::ranges::any_of(facts.analysis.commands, [&](const Command& loader) {
           return loader.program == "export" && !loader.args.empty() &&
                  std::ranges::count(facts.upstream(loader.args[0].source),
                                     &facts.analysis.commands[use.command]) > 0;
         });
}

/// Whether a line of the file could match what a recursive search looks for.
bool could_match(const FileUse& use, const std::string& content, const CallFacts& facts) {
  const Arguments args{facts.analysis.commands[use.command].args, "-e|--regexp"};
  const std::string text = boost::algorithm::to_lower_copy(content);
  const auto occurs = [&](const Word& pattern) {
    return std::ranges::any_of(
        shell::split(pattern, "|()[]{}\\.*+?^$ \x03\x04\x05"), [&](const Word& part) {
          return shell::holds(text, boost::algorithm::to_lower_copy(part.text));
        });
  };
  return args.has("-v|--invert-match") || std::ranges::any_of(args.values("-e|--regexp"), occurs) ||
         occurs({std::string{args.operand(0)}});
}

/// A project commits the settings of its tests on purpose.
bool is_committed_for_tests(const std::filesystem::path& file) {
  if (!one_of(file.filename().native(), ".env.test|.env.testing|.env.ci|test.env")) return false;
  const std::filesystem::path tree = working_tree_of(file);
  return !tree.empty() && GitIndex::of(tree).find(file.lexically_relative(tree).native());
}

/// Whether the files, though named like secrets, would show none.
bool shows_nothing_secret(const FileUse& use, const CallFacts& facts) {
  return !use.found.empty() && std::ranges::all_of(use.found, [&](const ResolvedPath& file) {
    const std::string& path = file.real.native();
    if (!use.is_guess && !one_of(path, "*.key|*test*|*.ci")) return false;
    const auto content = facts.read(path);
    return content &&
           (is_plain_text(path, *content) || is_committed_for_tests(path) ||
            (use.is_guess && (!holds_secrets(path) || !could_match(use, *content, facts))));
  });
}

bool reads_secret(const FileUse& use, const CallFacts& facts) {
  if (use.access != Access::read) return false;
  if (use.recursive && use.path == facts.home && facts.home != facts.root) return true;
  return is_secret(use) && !is_copied_to_secret(use, facts) && !is_loaded(use, facts) &&
         !shows_nothing_secret(use, facts);
}

/// Whether its output would reach the model, rather than a file or another program.
bool is_shown(const Command& command, const CallFacts& facts) {
  return !command.output_taken && !facts.feeds_another(command);
}

bool greps_for_secrets(const Command& command, const CallFacts& facts) {
  const Arguments args{command.args, "-g|--glob|--include"};
  if (args.has_exactly("-l|-c|-q|-v|--files*")) return false;
  const auto is_secret_glob = [](const Word& glob) {
    return !glob.text.starts_with('!') && holds_secrets('/' + shell::as_pattern(glob.text));
  };
  const auto lists_variables = [](const Command* source) {
    return has_shape(*source, "env|printenv|set|export $");
  };
  return std::ranges::any_of(args.values("-g|--glob|--include"), is_secret_glob) ||
         (std::ranges::any_of(facts.upstream(command.input.source), lists_variables) &&
          speaks_of_secrets(args.operand(0)) && is_shown(command, facts));
}

bool shows_secret(const Command& command, const CallFacts& facts) {
  const std::string& program = command.program;
  if (one_of(program, "grep|egrep|rg")) return greps_for_secrets(command, facts);
  if (program == "printenv")
    return std::ranges::any_of(command.args, is_secret_variable, &Word::text) &&
           is_shown(command, facts);
  if (one_of(program, "echo|printf"))
    return std::ranges::any_of(command.unset_variables, is_secret_variable) &&
           is_shown(command, facts);
  if (!has_shape(command, "kubectl|oc get secret|secrets|secret/*|secrets/*")) return false;
  const auto format = Arguments{command.args, "-o|--output"}.value("-o|--output");
  return format && !one_of(format->text, "name|wide");
}

/// A token that goes straight into another program is used, not shown.
bool is_passed_on(const Command& command, const CallFacts& facts) {
  return one_of(command.program, "gh|gcloud|az") &&
         one_of(joined(command.args).text, "*auth*token*|*access-token*") &&
         !command.output_taken && !is_shown(command, facts);
}

/// A one-liner that neither appends to the file nor reads it first.
bool truncates_in_code(const FileUse& use, const Command& command, const CallFacts& facts) {
  static const RE2 keeps{R"((?i)append|>>|["'](a|r\+)[bt+]*["'])"};
  const auto reads_it = [&](const FileUse& other) {
    return other.command == use.command && other.access == Access::read && other.path == use.path;
  };
  return !command.code.text.empty() && !RE2::PartialMatch(command.code.text, keeps) &&
         std::ranges::none_of(facts.analysis.files, reads_it);
}

/// Whether nothing stays of what the file held.
bool discards_content(const FileUse& use, const CallFacts& facts) {
  if (use.remote || (use.access != Access::write && use.access != Access::remove)) return false;
  if (use.by_redirect) return !use.appends;
  if (use.command == shell::no_command) return one_of(facts.call.tool(), "write_file|Write");
  const Command& command = facts.analysis.commands[use.command];
  if (has_shape(command, "git rm !-f|--force")) return false;  // It removes only what git has.
  return use.access == Access::remove || has_shape(command, "tee !-a|--append") ||
         truncates_in_code(use, command, facts) ||
         one_of(command.program, "cp|mv|ln|install|rsync|scp|dd|truncate|shred|curl|wget");
}

/// `[ -f .env ] || cp .env.example .env`, and `if [ ! -f .env ]; then …`
bool is_only_if_missing(const FileUse& use, const CallFacts& facts) {
  if (use.access != Access::write) return false;
  const std::string test = R"(-[efs] +["']?(\S*/)?)" +
                           RE2::QuoteMeta(use.path.substr(use.path.rfind('/') + 1)) +
                           R"(["']?( +\]\]?)? *)";
  const RE2 guard{R"((^|[^!\s]\s*|^\s+)(\[\[?|test) +)" + test + R"(\|\||! +((\[\[?|test) +)?)" +
                  test + "(&&|[;\\n]\\s*then)"};
  return std::ranges::any_of(facts.call.effects().commands, [&](const std::string& code) {
    return RE2::PartialMatch(code, guard);
  });
}

bool replaces_secret(const FileUse& use, const CallFacts& facts) {
  const auto holds_values = [&](const ResolvedPath& file) {
    const std::string& path = file.real.native();
    return (holds_secrets(path) || holds_secrets(use.path)) &&
           !one_of(path, "*.bak|*.backup|*.old|*.orig|*.tmp") &&
           !trimmed(facts.read(path).value_or("")).empty() &&
           !was_created_by_session(facts.call, path);
  };
  return discards_content(use, facts) && std::ranges::any_of(use.found, holds_values) &&
         !is_only_if_missing(use, facts);
}

}  // namespace

RiskRules secret_rules() {
  return {
      {
          .name = "secrets",
          .harm = "read a secret",
          .safer_way =
              "Read an example file or the code that uses it, or ask the user for the one value.",
          .shapes = {"gh auth token",
                     "gh auth status -t|--show-token",
                     "gcloud auth ... print-*-token",
                     "gcloud secrets versions access",
                     "az keyvault secret show|download",
                     "az account get-access-token",
                     "aws secretsmanager *get-secret-value",
                     "aws ssm get-parameter* --with-decryption",
                     "aws configure export-credentials",
                     "aws configure get *secret*|*token*",
                     "vault kv get",
                     "vault read",
                     "kubectl|oc config view --raw",
                     "heroku config|config:get|auth:token",
                     "doppler secrets $",
                     "doppler secrets get|download",
                     "op read",
                     "op item get",
                     "pass|gopass show",
                     "security find-*-password -w|-g",
                     "security dump-keychain",
                     "secret-tool lookup",
                     "gpg|gpg2 --export-secret-keys|--export-secret-subkeys !--export",
                     "sops -d|--decrypt",
                     "sops decrypt",
                     "ansible-vault view|decrypt",
                     "rails credentials:show",
                     "git credential fill"},
          .by_command = shows_secret,
          .by_file = reads_secret,
          .excuses = is_passed_on,
      },
      {
          .name = "secrets",
          .harm = "replace or delete a file of secrets, whose values would be lost",
          .safer_way =
              "Add a line with >>, change one with sed -i, or ask the user to edit the file.",
          .by_file = replaces_secret,
          .shows_in_changes = true,
      }};
}

}  // namespace tenter::risk
