#include "shadow/snapshot.hpp"

#include <fcntl.h>

#include <tenter/hooks/hook_manager.hpp>
#include <tenter/io/text.hpp>

#include "core/context_data.hpp"
#include "core/invocation_data.hpp"
#include "core/shadow_store.hpp"
#include "log/log.hpp"
#include "posix/regular_file.hpp"
#include "sandbox/temp_folders.hpp"

namespace tenter {
namespace {

/// It has no `hook_gate`, since a shadow hook must not take the place of one that a call waits for.
class ShadowSession final : public SessionLink {
 public:
  ShadowSession(std::shared_ptr<SessionLink> real, std::shared_ptr<ShadowStore> store)
      : real_{std::move(real)}, store_{std::move(store)}, real_values_(real_->values()) {
    id = real_->id;
    tenant = real_->tenant;
    metadata = real_->metadata;
    workspace = real_->workspace;
    permission_mode = real_->permission_mode;
    has_overlay = real_->has_overlay;
    seen_files.restore(real_->seen_files.all());
    if (const auto& own = real_->lineage) {
      lineage =
          std::make_unique<Lineage>(Lineage{shadow_of(own->root, store_), own->number, own->agent});
    }
  }

  Task<> write_transcript(std::filesystem::path file) override {
    return real_->write_transcript(std::move(file));
  }

  void tell_model(std::string_view /*text*/) override {}

  void set_value(std::string_view key, json::value value) override {
    store_->set_value(key, std::move(value));
  }

  [[nodiscard]] const json::object& values() const override {
    values_ = real_values_;
    for (const auto& [key, value] : store_->values()) values_[key] = value;
    return values_;
  }

  void report_hook(const HookReport& report) override {
    HookReport marked = report;
    marked.shadow = true;
    marked.halt.reset();
    real_->report_hook(marked);
  }

  [[nodiscard]] std::shared_ptr<ShadowStore> shadow_store() override { return store_; }

 private:
  std::shared_ptr<SessionLink> real_;
  std::shared_ptr<ShadowStore> store_;
  json::object real_values_;
  mutable json::object values_;
};

}  // namespace

std::shared_ptr<SessionLink> shadow_of(const std::shared_ptr<SessionLink>& session,
                                       const std::shared_ptr<ShadowStore>& store) {
  return std::make_shared<ShadowSession>(session, store);
}

Invocation copy_into(std::shared_ptr<SessionLink> session, const Invocation& call) {
  const auto& real = detail::InvocationData::of(call);
  auto shown = real.redacted;
  if (shown && *shown)
    shown = std::make_shared<const detail::InvocationData>(
        detail::InvocationData{.name = real.name,
                               .args = (*shown)->args,
                               .origin = {session, real.origin.call_id, real.origin.step},
                               .effects = (*shown)->effects});
  return Invocation{std::make_shared<const detail::InvocationData>(detail::InvocationData{
      .name = real.name,
      .args = real.args,
      .origin = {std::move(session), real.origin.call_id, real.origin.step},
      .tool = real.tool,
      .problem = real.problem,
      .effects = real.effects,
      .mended = real.mended,
      .edit = real.edit ? std::make_unique<const FileEdit>(*real.edit) : nullptr,
      .analysis = real.analysis,
      .redacted = std::move(shown)})};
}

SessionContext copy_into(std::shared_ptr<SessionLink> session, const SessionContext& context) {
  detail::SessionContextData data = detail::SessionContextData::of(context);
  if (data.call) data.call = copy_into(session, *data.call);
  data.session = std::move(session);
  return detail::SessionContextData::context_of(std::move(data));
}

CopiedChanges::CopiedChanges(const ApplyContext& call, std::uint64_t room, bool needs_originals)
    : data_{std::make_shared<detail::ApplyData>(detail::ApplyData::of(call))},
      room_{std::min(room, max_bytes)} {
  // The session's history is read once, and must not have this call in it yet.
  if (needs_originals) std::ignore = call.original(call.changes().front());
  // What people have written comes first, as hooks seldom read the rest.
  for (const bool is_second_pass : {false, true}) {
    for (Change& change : data_->changes) {
      const bool can_wait = change.ignored() || !change.generated_folder().empty() ||
                            change.path().starts_with(".git/");
      if (can_wait == is_second_pass) change = keep(change);
    }
  }
}

Change CopiedChanges::keep(const Change& change) {
  return Change{{change.path(), keep(change.before(), change.path()),
                 keep(change.after(), change.path()), change.ignored(),
                 change.generated_folder().size(), change.loses_folder()}};
}

Change::Version CopiedChanges::keep(Change::Version version, const std::filesystem::path& path) {
  const std::string original = std::exchange(version.file, {});
  if (original.empty()) return version;
  ++left_out_;
  if (files_ == max_files || bytes_ + version.size > room_) return version;
  const Descriptor from = open_regular_file(original);
  if (!from) return version;
  try {
    if (folder_.empty()) folder_ = process_temp_folders().of(data_);
    // Linters and formatters go by a file's name.
    const std::filesystem::path copy = folder_ / std::to_string(++files_) / path.filename();
    copy_bytes(from, open_private_file(copy, O_EXCL));
    version.file = copy;
    bytes_ += version.size;
    --left_out_;
  } catch (const std::system_error& error) {
    log_warning("a file could not be kept for a shadow hook: {}", printable_line(error.what()));
    files_ = max_files;
  }
  return version;
}

ApplyContext CopiedChanges::context_for(Invocation copy) const {
  return detail::ApplyData::context_of(std::move(copy), data_);
}

void CopiedChanges::remove() const {
  if (!folder_.empty()) remove_tree(folder_);
}

}  // namespace tenter
