#include "signing/signature.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "text/digest.hpp"

namespace tenter {
namespace {

/// A larger tree would save next to nothing more, and lengthen every line's path.
constexpr std::size_t max_leaves = 16;
constexpr std::array<std::string_view, 5> state_names{"running", "idle", "found", "copied",
                                                      "damaged"};

/// Sorted, so that a path need not say on which side each digest stands.
std::string parent_of(std::string_view one, std::string_view other) {
  return sha256({std::min(one, other), "\n", std::max(one, other), "\n"});
}

std::string message_for(std::string_view root) {
  return fmt::format("tenter-root/1 {}", root);
}

std::string file_statement(std::string_view text) {
  return "tenter-file/1 " + sha256({text});
}

void sign_tree(std::span<const std::string> statements, const PrivateKey& key,
               std::vector<std::string>& lines) {
  std::vector<std::string> level;
  level.reserve(statements.size());
  for (const std::string& statement : statements) level.push_back(link_to(statement, key.id()));
  std::vector<std::string> paths(statements.size());
  for (std::size_t height = 0; level.size() > 1; ++height) {
    for (std::size_t leaf = 0; leaf < paths.size(); ++leaf) {
      if (const std::size_t sibling = (leaf >> height) ^ 1U; sibling < level.size())
        paths[leaf].append(paths[leaf].empty() ? "" : ",").append(level[sibling]);
    }
    std::vector<std::string> parents;
    for (std::size_t i = 0; i < level.size(); i += 2)
      parents.push_back(i + 1 < level.size() ? parent_of(level[i], level[i + 1]) : level[i]);
    level = std::move(parents);
  }
  const std::string signature = key.sign(message_for(level.front()));
  for (std::size_t leaf = 0; leaf < paths.size(); ++leaf) {
    lines.push_back(fmt::format("{} {} {} {}", statements[leaf], key.id(),
                                paths[leaf].empty() ? no_value : paths[leaf], signature));
  }
}

}  // namespace

std::optional<std::int64_t> count_in(std::string_view digits) {
  std::int64_t count = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (count < 0 || count == INT64_MAX || std::to_string(count) != digits) return std::nullopt;
  return count;
}

std::vector<std::string> sign_statements(std::span<const std::string> statements,
                                         const PrivateKey& key) {
  std::vector<std::string> lines;
  for (std::size_t first = 0; first < statements.size(); first += max_leaves)
    sign_tree(statements.subspan(first, std::min(max_leaves, statements.size() - first)), key,
              lines);
  return lines;
}

std::optional<SignedLine> SignedLine::parse(std::string_view line) {
  SignedLine parts;
  for (std::string_view* field : {&parts.signature, &parts.path, &parts.key_id}) {
    const std::size_t space = line.rfind(' ');
    if (space == std::string_view::npos || space + 1 == line.size()) return std::nullopt;
    *field = line.substr(space + 1);
    line = line.substr(0, space);
  }
  parts.statement = line;
  return parts;
}

bool SignedLine::is_signed_by(const PublicKey& key) const {
  std::string digest = link_to(statement, key_id);
  for (std::string_view rest = path == no_value ? "" : path; !rest.empty();)
    digest = parent_of(digest, take_field(rest, ","));
  return key.has_signed(message_for(digest), signature);
}

std::string link_to(std::string_view statement, std::string_view key_id) {
  return sha256({statement, " ", key_id});
}

std::optional<HeadStatement> HeadStatement::parse(std::string_view statement,
                                                  std::string_view session) {
  const std::string start = fmt::format("tenter-head/1 {} ", session);
  if (!statement.starts_with(start)) return std::nullopt;
  statement.remove_prefix(start.size());
  const auto length = count_in(take_field(statement, " "));
  const std::string_view head = take_field(statement, " ");
  const auto* state = std::ranges::find(state_names, take_field(statement, " "));
  if (!length || state == state_names.end()) return std::nullopt;
  return HeadStatement{*length, head, static_cast<State>(state - state_names.begin()), statement};
}

std::string HeadStatement::text(std::string_view session) const {
  return fmt::format("tenter-head/1 {} {} {} {} {}", session, length, head,
                     state_names.at(static_cast<std::size_t>(state)), previous);
}

std::string signed_file(std::string text, const PrivateKey& key) {
  text += sign_statements(std::array{file_statement(text)}, key).front();
  text += '\n';
  return text;
}

std::vector<std::string_view> lines_of_signed_file(std::string_view text, const PublicKeys& keys,
                                                   std::string_view name) {
  std::vector<std::string_view> lines;
  for (std::string_view rest = without_bom(text); !rest.empty();) {
    if (const std::string_view line = trimmed(take_field(rest, "\n")); !line.empty())
      lines.push_back(line);
  }
  const auto last = lines.empty() ? std::nullopt : SignedLine::parse(lines.back());
  if (!last || !last->statement.starts_with("tenter-file/1 "))
    throw std::runtime_error{fmt::format("the {} does not end with its signature", name)};
  lines.pop_back();

  std::string content;
  content.reserve(text.size());
  for (const std::string_view line : lines) content.append(line).append("\n");
  const auto key = keys.find(last->key_id);
  if (key == keys.end()) {
    throw std::runtime_error{fmt::format("the {} is signed by the key {}, which was not given",
                                         name, printable_line(preview(last->key_id)))};
  }
  if (last->statement != file_statement(content) || !last->is_signed_by(key->second))
    throw std::runtime_error{fmt::format("the {} was changed after it was signed", name)};
  return lines;
}

}  // namespace tenter
