#include "terminal/prompt_history.hpp"

#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <set>
#include <vector>

#include <boost/algorithm/string/trim.hpp>
#include <boost/crc.hpp>
#include <fmt/format.h>

namespace tenter::app {
namespace {

namespace fs = std::filesystem;

constexpr int max_entries = 1000;
constexpr std::size_t max_entry_bytes = 4096;
constexpr const char* file_name = "history";

std::uint32_t digest_of(std::string_view line) {
  boost::crc_32_type digest;
  digest.process_bytes(line.data(), line.size());
  return digest.checksum();
}

}  // namespace

void PromptHistory::End::operator()(struct history* list) const {
  history_end(list);
}

PromptHistory::PromptHistory(const fs::path& state_folder)
    : file_{state_folder / file_name}, list_{history_init()} {
  // libedit decodes the file by the locale, and all text is UTF-8, whatever LANG says.
  std::ignore = std::setlocale(LC_CTYPE, "C.UTF-8");
  HistEvent event{};
  history(list(), &event, H_SETSIZE, max_entries);
  history(list(), &event, H_SETUNIQUE, 1);
  load();
}

bool PromptHistory::exists_in(const fs::path& state_folder) {
  return exists(state_folder / file_name);
}

void PromptHistory::load() {
  HistEvent event{};
  if (std::error_code missing; exists(file_, missing)) history(list(), &event, H_CLEAR);
  history(list(), &event, H_LOAD, file_.c_str());
}

void PromptHistory::add(const std::string& line) {
  if (line.size() > max_entry_bytes || boost::trim_copy(line).empty()) return;
  load();
  HistEvent event{};
  history(list(), &event, H_ENTER, line.c_str());
  history(list(), &event, H_SAVE, file_.c_str());
}

fs::path PromptHistory::digests_of(const std::string& session) const {
  return file_.parent_path() / "history-owners" / session;
}

void PromptHistory::assign(const std::string& line, const std::string& session) const {
  const fs::path digests = digests_of(session);
  std::error_code left_to_the_stream;
  if (create_directory(digests.parent_path(), left_to_the_stream))
    permissions(digests.parent_path(), fs::perms::owner_all, left_to_the_stream);
  std::ofstream{digests, std::ios::app} << digest_of(line) << '\n';
}

void PromptHistory::forget(const std::string& session, std::span<const std::string> prompts) {
  std::ifstream digests{digests_of(session)};
  const std::set<std::uint32_t> assigned{std::istream_iterator<std::uint32_t>{digests}, {}};
  std::string paragraphs = "\n\n";
  for (const std::string& prompt : prompts) paragraphs += prompt + "\n\n";
  const auto is_the_sessions = [&](const std::string& line) {
    return assigned.contains(digest_of(line)) ||
           paragraphs.find(fmt::format("\n\n{}\n\n", boost::trim_copy(line))) != std::string::npos;
  };

  load();
  std::vector<std::string> lines;
  HistEvent event{};
  for (int step = H_LAST; history(list(), &event, step) != -1; step = H_PREV)
    lines.emplace_back(event.str);
  if (std::erase_if(lines, is_the_sessions) > 0) {
    history(list(), &event, H_CLEAR);
    for (const std::string& line : lines) history(list(), &event, H_ENTER, line.c_str());
    if (history(list(), &event, H_SAVE, file_.c_str()) == -1) {
      throw std::runtime_error{
          fmt::format("cannot rewrite {}; remove that file to be rid of the session's prompts",
                      file_.string())};
    }
  }
  fs::remove(digests_of(session));
}

}  // namespace tenter::app
