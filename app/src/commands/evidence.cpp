#include "commands/evidence.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tenter/io/files.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>

#include "commands/audit_search.hpp"
#include "commands/stored_sessions.hpp"
#include "program/exit_code.hpp"
#include "terminal/screen.hpp"

namespace tenter::app {
namespace {

using Since = Verification::Change;

constexpr std::size_t max_key_mib = 1;
constexpr std::size_t max_evidence_mib = max_export_bytes >> 20U;
constexpr std::string_view standard_stream = "-";

/// In the order of their enumerators.
constexpr std::array<std::string_view, 4> reason_texts{
    "stored before signing began", "left by a run that was interrupted or is under way",
    "copied from a session that was not all signed", "the key that signed them is not known here"};
constexpr std::array<std::string_view, 5> change_texts{"", "unchanged", "grown", "added",
                                                       "deleted"};

std::string read_input(const char* flag, const std::string& file, std::size_t max_mib) try {
  const Descriptor opened{file == standard_stream ? ::dup(STDIN_FILENO)
                                                  : ::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  if (!opened || ::fstat(opened.get(), &status) != 0) throw_errno("cannot open");
  const std::size_t limit = max_mib << 20U;
  if (std::cmp_less_equal(status.st_size, limit)) {
    if (std::string bytes = opened.read_all(limit); bytes.size() <= limit)
      return decode_utf16(std::move(bytes));
  }
  throw UsageError{fmt::format("{}: {} is above {} MiB. Check the name.", flag, file, max_mib)};
} catch (const std::system_error& error) {
  throw UsageError{fmt::format("{}: {}: {}. Check the name.", flag, file, error.code().message())};
}

/// An earlier file is evidence too, so none is replaced.
void write_output(const char* flag, const std::string& file, std::string_view text) {
  const bool is_stdout = file == standard_stream;
  const Descriptor opened{
      is_stdout ? ::dup(STDOUT_FILENO)
                : ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!opened) {
    throw UsageError{fmt::format("{}: {}: {}. Name a new file in a folder that you can write to.",
                                 flag, file, std::generic_category().message(errno))};
  }
  try {
    opened.write_all(text);
    if (!is_stdout && ::fsync(opened.get()) != 0) throw_errno("cannot write");
  } catch (const std::system_error& error) {
    if (!is_stdout) ::unlink(file.c_str());
    throw std::runtime_error{fmt::format("{}: {}; write it elsewhere", file, error.what())};
  }
}

/// An empty option would mean that nothing is asked for.
VerifyOptions options_of(const EvidenceFlags& flags) {
  VerifyOptions options;
  for (const std::string& file : flags.keys) {
    const std::string pem = read_input("--key", file, max_key_mib);
    if (pem.find("-----BEGIN PUBLIC KEY-----") == std::string::npos) {
      throw UsageError{fmt::format(
          "--key: {} holds no public key. Give what tenter audit --public-key prints.", file)};
    }
    options.public_keys += pem + '\n';
  }
  if (!flags.against.empty())
    options.checkpoint = read_input("--against", flags.against, max_evidence_mib) + '\n';
  return options;
}

std::string text_of(const Verification& result) {
  const std::string id = printable_line(result.session_id);
  if (!result.damage.empty()) {
    return fmt::format("{} is damaged: {}\n", id.empty() ? "the export" : "session " + id,
                       printable_line(result.damage));
  }
  std::string text =
      fmt::format("session {}: {}\nhead {}\n", id,
                  result.deleted ? "deleted on " + iso_timestamp(*result.deleted)
                                 : fmt::format("{} records verified", result.records),
                  result.head);
  if (result.is_signed()) text += fmt::format("signed by key {}\n", fmt::join(result.keys, ", "));
  for (const auto& [first, last, reason] : result.unsigned_records) {
    text += fmt::format("unsigned: records {} to {}, {}\n", first, last,
                        reason_texts.at(static_cast<std::size_t>(reason)));
  }
  if (!result.forked_from.empty())
    text += fmt::format("a fork of {}\n", printable_line(result.forked_from));
  if (result.change != Since::no_checkpoint) {
    text += fmt::format("{} since the checkpoint\n",
                        change_texts.at(static_cast<std::size_t>(result.change)));
  }
  return text;
}

int print(const Verification& result, bool as_json) {
  as_json ? Screen::out().write_json(to_json(result)) : Screen::out().write(text_of(result));
  return result.damage.empty() ? exit_success : exit_failure;
}

/// Looking at a folder that has none would find an empty journal in order.
void require_journal(const StoredSessions& stored) {
  if (stored.is_database || exists(journal_in(stored.folder))) return;
  throw std::runtime_error{
      fmt::format("{} has no journal.db; check --state-dir, or restore it", stored.name())};
}

std::string sessions_counted(std::size_t count) {
  return fmt::format("{} session{}", count, count == 1 ? "" : "s");
}

int print_public_keys(const AuditRequest& request, const AuditFilter& /*filter*/) {
  // Before a first run the default folder is not there yet. One that was named may be mistyped.
  const std::filesystem::path named = request.session.state_dir;
  if (!named.empty() && !is_directory(named)) {
    throw UsageError{fmt::format(
        "--state-dir: there is no folder {}. Check the name, or create it.", named.string())};
  }
  StoredSessions stored{request.session, StoredSessions::Use::store};
  stored.require_key(StoredSessions::Signing::file);
  Screen::out().write(stored.loop.run(public_keys(stored.journal)));
  return exit_success;
}

int write_checkpoint(const AuditRequest& request, const AuditFilter& /*filter*/) {
  StoredSessions stored{request.session};
  require_journal(stored);
  stored.require_key(StoredSessions::Signing::file);
  const std::string& file = request.evidence.checkpoint;
  const std::string text = stored.loop.run(take_checkpoint(stored.journal));
  write_output("--checkpoint", file, text);
  if (file == standard_stream) return exit_success;
  Screen::out().write(
      fmt::format("Wrote a checkpoint of {} to {}. Keep it where those who can write the journal "
                  "cannot.\n",
                  sessions_counted(lines_of(text).size() - 2), printable_line(file)));
  return exit_success;
}

int write_export(const AuditRequest& request, const AuditFilter& /*filter*/) {
  StoredSessions stored{request.session};
  const std::string id = stored.find(request.session).session_id;
  stored.require_key(StoredSessions::Signing::file);
  const std::string& file = request.evidence.export_file;
  write_output("--export", file, stored.loop.run(export_session(stored.journal, id)));
  if (file == standard_stream) return exit_success;
  Screen::out().write(fmt::format(
      "Exported the session {} to {}. It has the exact records, so it can hold secrets.\n",
      printable_line(id), printable_line(file)));
  return exit_success;
}

int check_session(const AuditRequest& request, const AuditFilter& /*filter*/) {
  const VerifyOptions options = options_of(request.evidence);
  StoredSessions stored{request.session};
  std::string id = request.session.id;
  try {
    id = stored.find(request.session).session_id;
  } catch (const UsageError&) {
    // The checkpoint may know it.
    if (id.empty() || options.checkpoint.empty()) throw;
    require_journal(stored);
  }
  return print(stored.loop.run(verify_session(stored.journal, id, options)), request.json);
}

int check_journal(const AuditRequest& request, const AuditFilter& /*filter*/) {
  const VerifyOptions options = options_of(request.evidence);
  StoredSessions stored{request.session};
  require_journal(stored);
  std::size_t total = 0;
  std::size_t damaged = 0;
  std::size_t fully_signed = 0;
  std::array<std::size_t, change_texts.size()> changes{};
  stored.loop.run(verify_journal(stored.journal, options, [&](const Verification& result) {
    ++total;
    damaged += result.damage.empty() ? 0 : 1;
    fully_signed += result.is_signed() ? 1 : 0;
    ++changes.at(static_cast<std::size_t>(result.change));
    if (request.json || !result.is_signed() || result.change == Since::deleted)
      print(result, request.json);
  }));
  if (!request.json) {
    Screen::out().write(fmt::format("{}: {} signed, {} with unsigned records, {} damaged\n",
                                    sessions_counted(total), fully_signed,
                                    total - fully_signed - damaged, damaged));
    std::vector<std::string> counts;
    for (std::size_t i = 1; i < changes.size(); ++i)
      counts.push_back(fmt::format("{} {}", changes.at(i), change_texts.at(i)));
    Screen::out().write(
        options.checkpoint.empty()
            ? "Only --against CHECKPOINT shows a session that was removed or rolled back.\n"
            : fmt::format("since the checkpoint: {}\n", fmt::join(counts, ", ")));
  }
  return damaged == 0 ? exit_success : exit_failure;
}

int check_export(const AuditRequest& request, const AuditFilter& filter) {
  const EvidenceFlags& flags = request.evidence;
  if (flags.keys.empty())
    throw UsageError{
        "--verify-export needs --key FILE, with what tenter audit --public-key prints."};
  const VerifyOptions options = options_of(flags);
  VerifiedExport found = verify_export(
      read_input("--verify-export", flags.verified_export, max_evidence_mib), options, filter);
  if (!flags.shows_calls || !found.verification.damage.empty())
    return print(found.verification, request.json);
  Screen::err().write(text_of(found.verification));
  print_trail(request, filter, found.session, std::move(found.trail));
  return exit_success;
}

/// What an action has a use for.
enum Takes : unsigned {
  takes_journal = 1U << 0U,
  takes_session = 1U << 1U,
  takes_json = 1U << 2U,
  takes_filters = 1U << 3U,
};

struct EvidenceAction {
  std::string_view flag;
  bool is_chosen;
  int (*run)(const AuditRequest&, const AuditFilter&);
  unsigned takes;
};

/// Someone who asks for one step of an export must not be given all of them.
void refuse_unused_flags(const EvidenceAction& action, const AuditRequest& request) {
  const SessionChoice& where = request.session;
  const std::initializer_list<std::tuple<std::string_view, bool, Takes>> flags{
      {"a session's id", !where.id.empty(), takes_session},
      {"--workspace", !where.workspace.empty(), takes_session},
      {"--state-dir", !where.state_dir.empty(), takes_journal},
      {"--database", !where.database.empty(), takes_journal},
      {"--json", request.json, takes_json},
      {"--full", request.full, takes_filters},
      {"--tool", !request.tool.empty(), takes_filters},
      {"--outcome", !request.outcome.empty(), takes_filters},
      {"--path", !request.path.empty(), takes_filters},
      {"--step", request.step > 0, takes_filters},
      {"--since", !request.since.empty(), takes_filters},
      {"--until", !request.until.empty(), takes_filters},
      {"--host", !request.host.empty(), takes_filters},
      {"--decided-by", !request.decided_by.empty(), takes_filters},
      {"--hook", !request.hook.empty(), takes_filters},
      {"--text", !request.text.empty(), takes_filters}};
  for (const auto& [flag, is_given, use] : flags) {
    if (!is_given || (action.takes & use) != 0) continue;
    const bool lacks_calls = use == takes_filters && !request.evidence.verified_export.empty();
    throw UsageError{fmt::format("{} has no use for {}. {}", action.flag, flag,
                                 lacks_calls ? "Add --calls, or leave it out." : "Leave it out.")};
  }
}

}  // namespace

std::optional<int> evidence_command(const AuditRequest& request, const AuditFilter& filter) {
  const EvidenceFlags& flags = request.evidence;
  std::vector<EvidenceAction> chosen{
      {"--public-key", flags.prints_public_key, print_public_keys, takes_journal},
      {"--checkpoint", !flags.checkpoint.empty(), write_checkpoint, takes_journal},
      {"--export", !flags.export_file.empty(), write_export, takes_journal | takes_session},
      {"--reindex", request.reindex, reindex_sessions, takes_journal | takes_json},
      {"--verify", request.verify, check_session, takes_journal | takes_session | takes_json},
      {"--verify-journal", flags.verifies_journal, check_journal, takes_journal | takes_json},
      {"--verify-export", !flags.verified_export.empty(), check_export,
       flags.shows_calls ? takes_json | takes_filters : takes_json}};
  std::erase_if(chosen, [](const EvidenceAction& action) { return !action.is_chosen; });
  if (chosen.size() > 1) {
    throw UsageError{
        fmt::format("{} and {} do not go together. Give one; to verify against a checkpoint, add "
                    "--against FILE.",
                    chosen[0].flag, chosen[1].flag)};
  }
  const bool verifies = !chosen.empty() && chosen[0].flag.starts_with("--verify");
  if (!verifies && (!flags.keys.empty() || !flags.against.empty()))
    throw UsageError{"--key and --against need --verify, --verify-journal or --verify-export."};
  if (flags.shows_calls && flags.verified_export.empty())
    throw UsageError{"--calls needs --verify-export. Leave it out to see a session's calls."};
  if (chosen.empty()) return std::nullopt;
  if (request.all) {
    throw UsageError{fmt::format(
        "{} does not go with --all, which searches. To verify every session, use --verify-journal.",
        chosen[0].flag)};
  }
  refuse_unused_flags(chosen[0], request);
  return chosen[0].run(request, filter);
}

}  // namespace tenter::app
