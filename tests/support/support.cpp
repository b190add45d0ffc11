#include "support/support.hpp"

#include <fstream>
#include <iostream>

#include <boost/asio/detached.hpp>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

namespace tenter::test {
namespace {

Task<> pass_when_open(std::shared_ptr<bool> open) {
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
  while (!*open) co_await sleep_for(1ms);
}

Task<> await_line(fs::path file) {
  while (!read_bytes(file).ends_with('\n')) co_await sleep_for(2ms);
}

}  // namespace

void skip_because(std::string_view reason) {
  std::cout << "TENTER_SKIP: " << reason << '\n';
}

std::string repeat(std::string_view text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

std::string read_bytes(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream{file, std::ios::binary}.rdbuf();
  return bytes.str();
}

std::vector<json::object> json_lines(const std::string& text) {
  std::vector<json::object> objects;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);)
    objects.push_back(json::parse(line).as_object());
  return objects;
}

std::string text_at(const json::object& object, std::string_view key) {
  const json::value& value = object.at(key);
  return value.is_string() ? std::string{value.get_string()} : json::serialize(value);
}

Strings texts_at(const std::vector<json::object>& objects, std::string_view key) {
  Strings texts;
  for (const json::object& object : objects) texts.push_back(text_at(object, key));
  return texts;
}

bool process_ends(const std::string& pid) {
  for (int tries = 0; tries < 1000; ++tries) {
    const std::string status = read_bytes(fmt::format("/proc/{}/stat", std::stoi(pid)));
    if (status.empty() || status.find(") Z ") != std::string::npos) return true;
    std::this_thread::sleep_for(5ms);
  }
  return false;
}

void Loop::run(Task<> task) {
  std::optional<std::exception_ptr> ending;
  const auto finish = [&](const std::exception_ptr& error) { ending = error; };
  asio::co_spawn(io_, std::move(task), asio::bind_cancellation_slot(signal_.slot(), finish));
  io_.restart();
  while (!ending && io_.run_one() > 0) {
  }
  signal_.slot().clear();
  if (ending.value()) std::rethrow_exception(*ending);
}

void Loop::cancel() {
  asio::post(io_, [this] { signal_.emit(asio::cancellation_type::terminal); });
}

void Loop::cancel_when_written(fs::path file) {
  asio::co_spawn(io_, await_line(std::move(file)), [this](const std::exception_ptr&) { cancel(); });
}

Task<> Gate::pass() const {
  return pass_when_open(open_);
}

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "tenter-test-XXXXXX";
  root_ = fs::canonical(::mkdtemp(pattern.data()));
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

void Scratch::write(const fs::path& name, std::string_view bytes) const {
  fs::create_directories((root_ / name).parent_path());
  std::ofstream{root_ / name, std::ios::binary} << bytes;
}

void Scratch::write_script(const fs::path& name, const std::string& body) const {
  write(name, "#!/bin/sh\n" + body + '\n');
  fs::permissions(root_ / name, fs::perms::owner_exec, fs::perm_options::add);
}

bool Scratch::contains(const fs::path& name) const {
  return fs::exists(fs::symlink_status(root_ / name));
}

LogCapture::LogCapture()
    : restore_{[before = spdlog::default_logger()] { spdlog::set_default_logger(before); }} {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(
      "capture", std::make_shared<spdlog::sinks::ostream_sink_mt>(stream_)));
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_{name} {
  if (const char* before = std::getenv(name)) before_ = before;
  ::setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_);
}

Rig::Rig() {
  emitter.subscribe([this](const Event& event) { events.push_back(to_json(event)); });
}

RunResult Rig::run(Model& other) {
  return loop.run(run_agent(state, other, tools, all_options()));
}

RunOptions Rig::all_options() const {
  RunOptions all = options;
  all.permission_guard = &guard;
  all.emitter = &emitter;
  all.hook_manager = &hooks;
  all.snapshots = snapshots ? &*snapshots : nullptr;
  all.limits = limits;
  return all;
}

std::vector<json::object> Rig::events_of(std::string_view type) const {
  std::vector<json::object> matching = events;
  std::erase_if(matching,
                [&](const json::object& event) { return text_at(event, "type") != type; });
  return matching;
}

Strings Rig::results() const {
  Strings texts;
  for (const MessagePtr& message : state.messages()) {
    if (message->role == Role::tool) texts.push_back(message->text);
  }
  return texts;
}

}  // namespace tenter::test
