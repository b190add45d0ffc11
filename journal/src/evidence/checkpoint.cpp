#include "evidence/checkpoint.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/journal/journal.hpp>

#include "signing/signature.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

constexpr std::string_view format_name = "tenter-checkpoint/1";

AuditCheckpoint checkpoint_in(std::span<const std::string_view> lines) {
  const auto header = lines.empty() ? std::nullopt : parse_object(lines.front());
  if (!header || string_in(*header, "format") != format_name)
    throw std::runtime_error{"the file is not a checkpoint that this release can read"};
  AuditCheckpoint checkpoint{std::string{string_in(*header, "time")}};
  if (header->contains("tenant")) checkpoint.tenant = string_in(*header, "tenant");
  for (const std::string_view line : lines.subspan(1)) {
    const auto entry = parse_object(line);
    const auto length = entry ? integer_in(*entry, "records") : std::nullopt;
    if (!entry || !length) throw std::runtime_error{"the checkpoint has a line that is no session"};
    checkpoint.sessions[std::string{string_in(*entry, "session_id")}] = {
        *length, std::string{string_in(*entry, "head")}, std::string{string_in(*entry, "link")}};
  }
  return checkpoint;
}

}  // namespace

AuditCheckpoint AuditCheckpoint::parse(std::string_view text, const PublicKeys& keys) try {
  return checkpoint_in(lines_of_signed_file(text, keys, "checkpoint"));
} catch (const std::runtime_error& error) {
  throw JournalError{
      JournalError::Kind::unusable,
      fmt::format("{}; give an intact checkpoint, and its public key", error.what())};
}

std::string AuditCheckpoint::signed_text(const PrivateKey& key) const {
  json::object header{{"format", format_name}, {"time", time}};
  if (tenant) header["tenant"] = to_utf8(*tenant);
  std::string text = json::serialize(header) + '\n';
  for (const auto& [id, entry] : sessions) {
    text += json::serialize(json::object{{"session_id", to_utf8(id)},
                                         {"records", entry.length},
                                         {"head", to_utf8(entry.head)},
                                         {"link", entry.link}});
    text += '\n';
  }
  return signed_file(std::move(text), key);
}

}  // namespace tenter
