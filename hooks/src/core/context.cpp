#include <array>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "async/frame_cache.hpp"
#include "core/context_data.hpp"

namespace tenter {

std::string_view to_string(Outcome outcome) {
  switch (outcome) {
    case Outcome::ok:
      return "ok";
    case Outcome::error:
      return "error";
    case Outcome::skipped:
      return "skipped";
    case Outcome::denied:
      return "denied";
    case Outcome::cancelled:
      return "cancelled";
    case Outcome::unknown:
      break;
  }
  return "unknown";
}

std::string_view to_string(Decider decider) {
  static constexpr auto names =
      std::to_array<std::string_view>({"none", "hook", "rule", "mode", "approver", "validation",
                                       "workspace", "cancellation", "journal"});
  return names.at(static_cast<std::size_t>(decider));
}

ApplyContext::ApplyContext(Invocation call, std::vector<Change> changes)
    : Invocation{std::move(call)},
      data_{std::make_shared<const detail::ApplyData>(detail::ApplyData{std::move(changes)})} {}

std::span<const Change> ApplyContext::changes() const {
  return data_->changes;
}

Original ApplyContext::original(const Change& change) const {
  return data_->original ? data_->original(change)
                         : Original{change.before().exists(), {}, change.before()};
}

const std::string& ApplyContext::approved_question() const {
  return data_->approved_question;
}

std::int64_t ApplyContext::started() const {
  return data_->started;
}

AfterToolContext::AfterToolContext(Invocation call, CallResult result)
    : Invocation{std::move(call)},
      result_{std::allocate_shared<detail::ResultData>(FrameAllocator<detail::ResultData>{},
                                                       std::move(result))} {
  result_->output_size = result_->text.size();
  if (!result_->context.empty()) append_line(result_->text, to_utf8(std::move(result_->context)));
}

const std::string& AfterToolContext::result() const {
  return result_->text;
}

Outcome AfterToolContext::outcome() const {
  return result_->outcome;
}

const std::string& AfterToolContext::decided_by() const {
  return result_->decided_by;
}

Decider AfterToolContext::decider() const {
  return result_->decider;
}

const ResultDetails& AfterToolContext::details() const {
  return result_->details;
}

const Images& AfterToolContext::images() const {
  return result_->images;
}

Duration AfterToolContext::duration() const {
  return result_->duration;
}

SessionContext::SessionContext(Timing timing, std::string subject, std::string text)
    : SessionContext{
          detail::SessionContextData::context_of({timing, std::move(subject), std::move(text)})} {}

Timing SessionContext::timing() const {
  return data_->timing;
}

const std::string& SessionContext::subject() const {
  return data_->subject;
}

const std::string& SessionContext::text() const {
  return data_->text;
}

const Images& SessionContext::images() const {
  return data_->images;
}

bool SessionContext::stop_hook_active() const {
  return data_->stop_hook_active;
}

std::string_view SessionContext::session_id() const {
  return data_->session ? data_->session->id : std::string_view{};
}

int SessionContext::step() const {
  return data_->step;
}

const Invocation* SessionContext::call() const {
  return data_->call ? &*data_->call : nullptr;
}

const std::string& SessionContext::approval_id() const {
  return data_->approval_id;
}

const std::string& SessionContext::agent() const {
  return agent_of(data_->session.get());
}

std::string_view SessionContext::root_session_id() const {
  return data_->session ? data_->session->root().id : std::string_view{};
}

const std::string& SessionContext::tenant() const {
  return tenant_of(data_->session.get());
}

const std::map<std::string, std::string>& SessionContext::metadata() const {
  return metadata_of(data_->session.get());
}

std::filesystem::path SessionContext::workspace() const {
  const bool has_one = data_->session && !data_->session->workspace.empty();
  return has_one ? data_->session->workspace : std::filesystem::current_path();
}

SessionValues SessionContext::session_values() const {
  return SessionValues{data_->session};
}

}  // namespace tenter
