#include "evidence/export.hpp"

#include <fmt/format.h>

#include <tenter/io/strings.hpp>

#include "audit/trail.hpp"
#include "signing/signature.hpp"
#include "store/chain.hpp"

namespace tenter {
namespace {

constexpr std::string_view header_start = "tenter-export/1 ";

/// Throws `std::runtime_error` for lines that are no export.
SessionEvidence session_in(std::span<const std::string_view> lines) {
  if (lines.empty() || !lines.front().starts_with(header_start))
    throw std::runtime_error{"the file is not an export that this release can read"};
  SessionEvidence session{std::string{lines.front().substr(header_start.size())}};
  const auto names = std::make_shared<const std::vector<std::string>>(
      std::vector<std::string>{"sequence", "digest", "body"});
  Rows records;
  for (std::string_view line : lines.subspan(1)) {
    if (line.starts_with("tenter-head/")) {
      session.signatures.emplace_back(line);
      continue;
    }
    const std::string sequence{take_field(line, " ")};
    const std::string digest{take_field(line, " ")};
    if (count_in(sequence).value_or(0) == 0)
      throw std::runtime_error{"the export has a line that is no record"};
    session.digests.emplace(Row::integer_of(sequence), digest);
    records.emplace_back(names, std::vector{sequence, digest, std::string{line}});
  }
  if (records.empty()) throw std::runtime_error{"the export has no records"};

  ChainReader chain{session.id};
  chain.take(records, {.length = records.back().integer("sequence")});
  session.stored = chain.finish();
  return session;
}

}  // namespace

ExportWriter::ExportWriter(std::string_view session, std::size_t max_bytes)
    : text_{fmt::format("{}{}\n", header_start, session)}, max_bytes_{max_bytes} {}

void ExportWriter::restart() {
  text_.resize(text_.find('\n') + 1);
}

void ExportWriter::require_room() const {
  if (text_.size() <= max_bytes_) return;
  throw ExportRefused{ExportRefused::Cause::too_large,
                      fmt::format("the export would be above {} MiB", max_bytes_ >> 20U)};
}

void ExportWriter::add(const Rows& records) {
  for (const Row& row : records) {
    fmt::format_to(std::back_inserter(text_), "{} {} {}\n", row.text("sequence"),
                   row.text("digest"), row.text("body"));
    require_room();
  }
}

std::string ExportWriter::finish(std::span<const std::string> signatures, const PrivateKey& key) {
  for (const std::string& line : signatures) text_.append(line).append("\n");
  text_ = signed_file(std::move(text_), key);
  require_room();
  return std::move(text_);
}

VerifiedExport verify_export(std::string_view text, const VerifyOptions& options,
                             const AuditFilter& filter) {
  const TrustedEvidence trusted{options, [] { return parse_public_keys({}); }};
  SessionEvidence session;
  try {
    session = session_in(lines_of_signed_file(text, trusted.keys, "export"));
  } catch (const std::runtime_error& error) {
    return {{.damage = error.what()}};
  }
  VerifiedExport result{verify(session, trusted)};
  if (!result.verification.damage.empty()) return result;
  result.session.session_id = session.id;
  for (const Record& record : session.stored.records) summarise(record, result.session);
  result.trail = build_trail(session.id, session.stored, filter);
  return result;
}

}  // namespace tenter
