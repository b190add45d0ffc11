#include <array>
#include <stdexcept>

#include <boost/json/serializer.hpp>

#include <tenter/hooks/builtin/audit_log.hpp>
#include <tenter/io/json_line.hpp>
#include <tenter/io/text.hpp>
#include <tenter/io/time_text.hpp>
#include <tenter/tools/redaction.hpp>

#include "line_appender.hpp"

namespace tenter {
namespace {

constexpr std::size_t preview_characters = 100;
constexpr std::size_t max_character_bytes = 4;

/// Serialises no more than the preview needs: the arguments may hold a whole file.
std::string preview_of(const json::object& args) {
  std::array<char, preview_characters * max_character_bytes> buffer;
  json::serializer serializer;
  serializer.reset(&args);
  return preview(serializer.read(buffer.data(), buffer.size()), preview_characters);
}

AuditRecord record_of(const AfterToolContext& call) {
  return {.timestamp = iso_timestamp(std::chrono::system_clock::now()),
          .session_id = call.session_id(),
          .step = call.step(),
          .tool = preview(call.tool(), preview_characters),
          .args_preview = preview_of(redacted(call).args()),
          .result_preview = preview(call.result(), preview_characters),
          .outcome = call.outcome()};
}

}  // namespace

json::object to_json(const AuditRecord& record) {
  return {{"timestamp", record.timestamp},
          {"session_id", record.session_id},
          {"step", record.step},
          {"tool", record.tool},
          {"args_preview", record.args_preview},
          {"result_preview", record.result_preview},
          {"outcome", to_string(record.outcome)}};
}

void AuditLog::add(AuditRecord record) {
  records_.push_back(std::move(record));
  if (records_.size() <= capacity_) return;
  records_.pop_front();
  ++dropped_;
}

Hook audit_log_hook(std::shared_ptr<AuditLog> log) {
  if (!log) throw std::invalid_argument{"audit_log_hook needs a log; use std::make_shared"};
  return after_tool(
      "audit_log",
      [log = std::move(log)](const AfterToolContext& call) { log->add(record_of(call)); },
      {.every_call = true});
}

Hook audit_log_hook(const std::filesystem::path& file) {
  return after_tool(
      "audit_log",
      [appender = std::make_shared<LineAppender>(file)](const AfterToolContext& call) {
        return appender->append(as_one_line(json::serialize(to_json(record_of(call)))));
      },
      {.every_call = true});
}

}  // namespace tenter
