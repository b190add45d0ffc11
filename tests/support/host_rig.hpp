#pragma once

#include "support/stores.hpp"

namespace tenter::test {

using IfBusy = Submission::IfBusy;
using Events = std::vector<json::object>;

/// Makes the calls that a prompt's words name, all in one reply, and then repeats the last prompt.
class ObedientModel final : public Model {
 public:
  std::unique_ptr<Conversation> open(const ConversationSetup& /*setup*/) override {
    return std::make_unique<Line>();
  }

 private:
  class Line final : public Conversation {
   public:
    Task<Reply> reply_to(History history, ReplyListener& listener) override {
      const auto prompt =
          std::ranges::find(history.rbegin(), history.rend(), Role::user, &Message::role);
      Reply reply{.message = {.text = (*prompt)->text}, .usage = Usage{90, 10}};
      std::istringstream words{prompt == history.rbegin() ? (*prompt)->text : ""};
      for (std::string word; words >> word;) {
        if (word == "hold" || word == "act")
          reply.message.calls.push_back({std::to_string(reply.message.calls.size()), word, "{}"});
      }
      listener.on_text(reply.message.text);
      co_return reply;
    }
  };
};

/// `hold` lasts until the test lets go, and `act` needs an approval.
struct HostRig {
  explicit HostRig(HostLimits host_limits = {}) : limits{host_limits} {
    tools.add({"hold", "", any_object(), [this](const Invocation&) -> Task<ToolResult> {
                 for (++holding; releases == 0;) co_await sleep_for(1ms);
                 --releases;
                 co_return ToolResult::ok("held");
               }});
    tools.add({"act", "", any_object(), [this](const Invocation&) -> Task<ToolResult> {
                 co_return ToolResult::ok(std::to_string(++acts));
               }});
    restart();
  }
  HostRig(const HostRig&) = delete;
  HostRig& operator=(const HostRig&) = delete;
  ~HostRig() { CHECK_NOTHROW(loop.run(host->drain({}))); }

  void restart() {
    if (host) loop.run(host->drain({}));
    const auto equip = [this](const SessionKey& key, const fs::path&) -> Task<Equipment> {
      if (key.tenant == "broken") throw std::runtime_error{"no model for you"};
      if (std::exchange(lacks_descriptors, false))
        throw std::system_error{EMFILE, std::generic_category()};
      co_return Equipment{other_model ? other_model : &model,
                          tools,
                          {.permission_guard = &guard, .hook_manager = &hooks}};
    };
    const auto count_failure = [this](const HookReport& hook) {
      failures += hook.error.empty() ? 0 : 1;
    };
    host.emplace(journal, HostOptions{.equip = equip,
                                      .limits = limits,
                                      .hook_observer = count_failure,
                                      .close = [this]() -> Task<> {
                                        std::ignore = co_await hooks.drain(10s);
                                      }});
    loop.run(host->start());
  }

  SessionKey create(const std::string& tenant = "a") {
    return loop.run(host->create(tenant, Workspace{folder.root()})).key;
  }
  std::int64_t send(const SessionKey& key, std::string text, IfBusy if_busy = IfBusy::queue) {
    return loop.run(host->send(key, {std::move(text), if_busy}));
  }
  SessionStatus status(const SessionKey& key) { return loop.run(host->find(key)).status; }

  void until(const std::function<bool()>& condition) {
    while (!condition()) loop.run(sleep_for(1ms));
  }
  RunResult finish(const SessionKey& key) {
    until([&] { return status(key) == SessionStatus::idle; });
    return loop.run(host->find(key)).last_run.value();
  }
  HostedApproval approval(const SessionKey& key) {
    until([&] { return status(key) == SessionStatus::waiting; });
    return loop.run(host->approvals(key.tenant)).items.at(0);
  }

  Events read(EventStream& stream) {
    Events events;
    for (std::vector<StreamedEvent> some; !(some = loop.run(stream.next({}))).empty();) {
      for (const StreamedEvent& event : some) {
        if (event.id > 0) events.push_back(json::parse(event.json).as_object());
      }
    }
    return events;
  }
  Events events(const SessionKey& key, std::string_view type = {}, std::int64_t after = 0) {
    EventStream stream = loop.run(host->watch(key, after));
    Events found = read(stream);
    std::erase_if(
        found, [&](const auto& event) { return !type.empty() && text_at(event, "type") != type; });
    return found;
  }

  template <class T>
  HostError::Kind refusal(Task<T> request) {
    try {
      loop.run(std::move(request));
    } catch (const HostError& error) {
      return error.kind;
    }
    throw std::logic_error{"it was not refused"};
  }

  LogCapture log;
  Scratch folder;
  Loop loop;
  Journal journal = each_journal(folder, false);
  ObedientModel model;
  Model* other_model = nullptr;
  ToolSet tools;
  HookManager hooks;
  PermissionGuard guard{PermissionMode::bypass, {}, {.ask = {"act"}}};
  HostLimits limits;
  std::optional<SessionHost> host;
  int holding = 0;
  int releases = 0;
  int acts = 0;
  int failures = 0;
  bool lacks_descriptors = false;
};

}  // namespace tenter::test
