#include "expansion/scope.hpp"

#include <algorithm>
#include <utility>

#include <tenter/io/environment.hpp>

#include "words/limits.hpp"

namespace tenter::shell {
namespace {

/// Those that the shell itself obeys, or that commands inherit without an `export`.
bool steers_commands(const std::string& name) {
  return !is_harmless_variable(name) &&
         (is_allow_listed(name) ||
          one_of(name,
                 "BASH*|CDPATH|ENV|EXECIGNORE|GLOBIGNORE|GIT_*|PAGER|POSIXLY_CORRECT|PS4|PWD"));
}

/// Where a variable is not local, the function may change the caller's.
void merge_hidden(Scope::Hidden& ours, const Scope::Hidden& theirs) {
  const Variable unknown{.value = {Word::unknown()}, .doubtful = true};
  for (auto& [name, outer] : ours) {
    if (!theirs.contains(name)) outer = unknown;
  }
  for (const auto& [name, outer] : theirs) ours.try_emplace(name, unknown);
}

std::size_t weight_of(const Variable& variable) {
  std::size_t bytes = 0;
  for (const Word& word : variable.value) bytes += entry_cost + word.text.size();
  return bytes;
}

}  // namespace

std::optional<Variable> Scope::find(std::string_view name) const {
  const auto only = [](std::string text) { return Variable{{{std::move(text)}}}; };
  if (const auto set = variables.find(name); set != variables.end()) return set->second;
  if (name == "PWD") return only(directory);
  if (name == "OLDPWD" && !previous_directory.empty()) return only(previous_directory);
  if (one_of(name, "$|!|?|#|BASHPID|PPID|RANDOM|SECONDS|UID|EUID|HOSTNAME|LINENO"))
    return only({mark::some_name});
  if (name == "0") return only("bash");
  if (is_allow_listed(name)) {
    if (std::string value = environment_variable(std::string{name}.c_str()); !value.empty())
      return only(std::move(value));
  }
  if (name == "HOME") return only(home_folder());
  if (name == "USER") return only({mark::some_name});
  return std::nullopt;
}

void Scope::assign(const std::string& name, Words value) {
  Variable& variable = variables[name];
  unsettled |=
      steers_commands(name) || name == "IFS" || (variable.exported && !is_harmless_variable(name));
  variable.value = std::move(value);
  variable.doubtful = false;
}

void Scope::assign_exported(const Word& assignment) {
  const auto equals = assignment.text.find('=');
  variables[assignment.text.substr(0, equals)] = {
      .value = {{assignment.text.substr(equals + 1), assignment.source}}, .exported = true};
}

bool Scope::make_local(const std::string& name) {
  const auto [outer, is_new] = hidden.try_emplace(name);
  if (const auto set = variables.find(name); is_new && set != variables.end())
    outer->second = set->second;
  return is_new;
}

void Scope::end_function(Hidden callers) {
  for (auto& [name, outer] : std::exchange(hidden, std::move(callers))) {
    if (outer) {
      variables[name] = std::move(*outer);
    } else {
      variables.erase(name);
    }
  }
}

void Scope::end_statement() {
  std::string stayed = std::exchange(directory_on_failure, {});
  if (!exits_on_error && other_directory.empty()) other_directory = std::move(stayed);
}

bool Scope::merge(const Scope& other) {
  if (other.has_left) return false;
  if (has_left) {
    *this = other;
    return false;
  }
  bool lost = directory != other.directory;
  unsettled |= other.unsettled || lost;
  exits_on_error &= other.exits_on_error;
  for (auto& [name, variable] : variables) variable.doubtful |= !other.variables.contains(name);
  for (const auto& [name, theirs] : other.variables) {
    const auto [at, is_new] = variables.try_emplace(name, theirs);
    Variable& ours = at->second;
    ours.doubtful |= is_new || theirs.doubtful;
    if (std::ranges::equal(ours.value, theirs.value, {}, &Word::text, &Word::text)) continue;
    ours.value = {Word::unknown(joined(ours.value).source)};
    lost = true;
  }
  merge_hidden(hidden, other.hidden);
  functions.insert(other.functions.begin(), other.functions.end());
  if (other.traps.size() > traps.size()) traps = other.traps;
  return lost;
}

Scope Scope::for_new_shell() const {
  Scope child{.functions = functions,
              .directory = directory,
              .other_directory = other_directory,
              .unsettled = unsettled,
              .remote = remote,
              .mounts = mounts};
  for (const auto& [name, variable] : variables) {
    if (variable.exported || is_allow_listed(name)) child.variables.emplace(name, variable);
  }
  return child;
}

std::size_t Scope::weight() const {
  std::size_t bytes = directory.size() + previous_directory.size() + directory_on_failure.size() +
                      other_directory.size();
  for (const std::string& pushed : pushed_directories) bytes += entry_cost + pushed.size();
  for (const auto& [name, function] : functions) bytes += entry_cost + name.size();
  for (const Word& trap : traps) bytes += entry_cost + trap.text.size();
  for (const auto& [name, variable] : variables)
    bytes += entry_cost + name.size() + weight_of(variable);
  for (const auto& [name, outer] : hidden)
    bytes += entry_cost + name.size() + (outer ? weight_of(*outer) : 0);
  if (mounts) {
    for (const Mount& mount : *mounts)
      bytes += entry_cost + mount.outside.size() + mount.inside.size();
  }
  return bytes;
}

}  // namespace tenter::shell
