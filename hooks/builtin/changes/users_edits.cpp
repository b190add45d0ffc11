#include "changes/users_edits.hpp"

#include <sys/stat.h>

#include <set>

#include <tenter/io/blocking.hpp>
#include <tenter/io/strings.hpp>

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

constexpr std::size_t max_followed_objects = 10'000;

/// The blob of what the user had at the path, unless the session made the file, or the working tree
/// keeps what `blob` has. Blocks.
std::string endangered_blob(const ApplyContext& call, const std::string& path,
                            std::string_view blob) {
  const Change* change = change_to(call, path);
  const fs::path file = call.workspace() / path;
  std::error_code missing;
  Change::Version present;
  if (is_regular_file(file, missing))
    present = {.mode = S_IFREG, .size = file_size(file, missing), .file = file};
  const Change::Version& after = change ? change->after() : present;
  if (after.exists() && blob_id(after.read(), blob.size()) == blob) return {};
  const Original original = call.original(change ? *change : Change{{path, present, present}});
  if (!original.existed || !original.blob.empty()) return original.blob;
  return change ? blob_id(change->before().read(), blob.size()) : "";
}

}  // namespace

Task<bool> holds_users_work(const ApplyContext& call, const Repository& repository,
                            Strings selection) {
  selection.insert(selection.begin(), {"rev-list", "--objects", "--ignore-missing"});
  auto objects = co_await repository.ask(std::move(selection));
  if (!objects) co_return false;
  if (objects->size() > max_followed_objects) co_return true;
  std::set<std::string_view> going;
  std::string questions;
  co_await blocking([&] {
    for (std::string_view name : *objects) {
      const std::string_view id = take_field(name, " ");
      going.insert(id);
      const std::string blob =
          name.empty() ? "" : endangered_blob(call, repository.path_of(name), id);
      if (!blob.empty()) questions += blob + '\n';
    }
  });
  if (questions.empty()) co_return false;
  const auto known = co_await repository.ids_of(std::move(questions));
  if (!known) co_return false;
  co_return std::ranges::any_of(*known, [&](const std::string& blob) {
    return blob.ends_with(" missing") || going.contains(blob);
  });
}

Task<bool> loses_added_lines(const ApplyContext& call, const Repository& repository,
                             const Change& change, std::string staged_blob) {
  const Strings show{"cat-file", "blob", std::move(staged_blob)};
  const auto staged = co_await repository.ask(show);
  if (!staged) co_return false;
  co_return co_await blocking([&] {
    const Change::Version original = call.original(change).version;
    const std::string users = (original.file.empty() ? change.before() : original).read();
    std::set<std::string_view> added;
    for (const std::string_view line : lines_of(users)) added.insert(trimmed(line));
    added.erase("");
    for (const std::string& line : *staged) added.erase(trimmed(line));
    const auto is_in = [&](const std::string& text) {
      return std::ranges::any_of(
          lines_of(text), [&](std::string_view line) { return added.contains(trimmed(line)); });
    };
    return is_in(change.before().read()) && !is_in(change.after().read());
  });
}

}  // namespace tenter::risk
