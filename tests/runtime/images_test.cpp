#include <boost/crc.hpp>

#include "api/sent_images.hpp"
#include "changes/held_result.hpp"
#include "providers/quirks.hpp"
#include "records/record_codec.hpp"
#include "store/store.hpp"
#include "support/api_streams.hpp"
#include "support/host_rig.hpp"
#include "support/strict_provider.hpp"

namespace tenter::test {
namespace {

using Turns = std::vector<ModelTurn>;

const ModelTurn done{"Done."};

std::string sample(const std::string& name) {
  return read_bytes(fs::path{TENTER_SOURCE_DIR} / "tests/data/images" / name);
}

std::string big_endian(std::size_t number) {
  std::string bytes;
  for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string png_chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  boost::crc_32_type crc;
  crc.process_bytes(body.data(), body.size());
  return big_endian(data.size()) + body + big_endian(crc.checksum());
}

/// Its structure is sound, and only a decoder would find that it has no pixels.
std::string hollow_png(std::size_t width, std::size_t height, const std::string& data = "x") {
  return "\x89PNG\r\n\x1a\n" +
         png_chunk("IHDR", big_endian(width) + big_endian(height) + "\x08\x02\0\0\0"s) +
         png_chunk("IDAT", data) + png_chunk("IEND", "");
}

Image numbered(std::size_t number, std::size_t bytes = 10) {
  return Image{hollow_png(1000, 1000, std::to_string(number) + std::string(bytes, ' '))};
}

ModelTurn reading(const std::string& path) {
  return {.tool = "read_file", .arguments = json::serialize(json::object{{"path", path}})};
}

/// Gives another image each time.
Tool camera(bool fails = false, std::size_t bytes = 10) {
  return {"camera", "", any_object(),
          [=, count = std::make_shared<std::size_t>()](const Invocation&) -> Task<ToolResult> {
            ToolResult result{std::to_string(++*count), fails};
            result.images.push_back(numbered(*count, bytes));
            co_return result;
          }};
}

Turns photographs(std::size_t count) {
  Turns turns(count, {.tool = "camera"});
  turns.push_back(done);
  return turns;
}

std::size_t count_in(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

std::size_t pngs_in(const Request& request) {
  return count_in(request.body, "iVBORw0KGgo");
}

std::unique_ptr<Model> model_at(const StrictProvider& server, std::string_view api = "openai") {
  return model_of(api, {.model = "m", .base_url = server.url()});
}

struct CameraRig : Rig {
  explicit CameraRig(Tool tool = camera()) {
    tools = {std::move(tool)};
    limits.max_repeats = 100;
  }
};

}  // namespace

TEST_CASE("an image's bytes tell its type and size, and a part of them is refused") {
  const auto [name, type] = GENERATE(table<std::string, std::string>({{"small.png", "png"},
                                                                      {"small.jpg", "jpeg"},
                                                                      {"small.gif", "gif"},
                                                                      {"lossy.webp", "webp"},
                                                                      {"lossless.webp", "webp"},
                                                                      {"alpha.webp", "webp"}}));
  const std::string bytes = sample(name);
  const Image image{bytes};
  CHECK(to_string(image) == "image/" + type + ", 30 x 20 pixels");
  CHECK(image.size() == bytes.size());
  CHECK(Image::from_base64(image.base64() + "\r\n").digest() == image.digest());
  for (std::size_t size = 0; size < bytes.size(); size += 7)
    CHECK_THROWS_AS(Image{bytes.substr(0, size)}, std::invalid_argument);
}

TEST_CASE("an image that providers would refuse is scaled down, or refused with the reason") {
  CHECK(to_string(Image{sample("wide.webp")}) == "image/jpeg, 8000 x 4 pixels");
  CHECK(to_string(Image{sample("turned.jpg")}) == "image/jpeg, 4 x 8000 pixels");
  CHECK(to_string(Image{sample("animated.gif")}) == "image/jpeg, 30 x 20 pixels");
  CHECK(Image{sample("small.png") + std::string(4'000'000, ' ')}.size() < 1000);
  CHECK_THROWS_WITH(Image{hollow_png(9000, 9000)}, has("64 million pixels"));
  CHECK_THROWS_WITH(Image{hollow_png(9000, 10)}, has("damaged"));
  CHECK_THROWS_WITH(Image{"<svg/>"}, has("convert it"));
  CHECK_THROWS_WITH(Image::from_base64("data:image/png"), has("base64"));
}

TEST_CASE("the images of prompts and results reach the model in every API") {
  const std::string api = GENERATE("openai", "anthropic", "responses");
  const StrictProvider server{{.refuses_user_after_tool = true},
                              Turns{reading("a.txt"), reading("b.png"), {.tool = "camera"}, done}};
  Rig rig;
  rig.tools.add(camera(true));
  rig.workspace.write("a.txt", sample("small.jpg"));
  rig.workspace.write("b.png", sample("small.png").substr(0, 40));
  const Image given{sample("small.gif")};
  rig.state = AgentState{"", {}, {given}};
  CHECK(rig.run(*model_at(server, api)).text == "Done.");
  CHECK(server.refusals() == (api == "openai" ? 1 : 0));

  const Image read{sample("small.jpg")};
  CHECK_THAT(server.requests().back().body,
             has(given.base64()) && has(read.base64()) && has(numbered(1).base64()));
  CHECK_THAT(rig.results().at(1), has("b.png cannot be shown: the image is damaged"));
  const json::object event = rig.events_of("tool_finished").at(0);
  CHECK(event.at("images").at(0).at("sha256") == read.digest().c_str());
  CHECK_THAT(json::serialize(event), !has(read.base64()));
}

TEST_CASE("in Chat Completions, the images of a reply's results follow them all") {
  const StrictProvider server{{}, Turns{done}};
  CameraRig rig;
  rig.model.calls("camera").and_calls("camera");
  rig.run();
  rig.state.add_prompt("Compare.");
  CHECK(rig.run(*model_at(server)).text == "Done.");
  const json::array parts =
      server.requests().at(0).parsed().at("messages").as_array().back().at("content").as_array();
  REQUIRE(parts.size() == 5);
  CHECK_THAT(json::serialize(parts[2]), has("result 2"));
  CHECK(parts[4].at("text") == "Compare.");
}

TEST_CASE("a model that takes no images is told of them in text, and that is learnt once") {
  const std::string api = GENERATE("openai", "anthropic", "responses");
  const StrictProvider server{{.max_images = 0}, photographs(2)};
  const auto model = model_at(server, api);
  CameraRig rig;
  CHECK(rig.run(*model).text == "Done.");
  CHECK(count_in(server.requests().back().body, "this model takes no images") == 2);
  CHECK_THAT(rig.log.text(), has("takes no images"));
  rig.state.add_prompt("And this?", {numbered(9)});
  CHECK(rig.run(*model).text == "Done.");
  CHECK(server.refusals() == 1);
}

TEST_CASE("only the refusal of all images is taken for one") {
  const auto [words, is_of_all] = GENERATE(table<std::string, bool>(
      {{"this model does not support image input (ref: b8)", true},
       {"no endpoints found that support image input", true},
       {"unknown variant `image_url`, expected `text`", true},
       {"image input is not supported - hint: you may need to provide the mmproj", true},
       {"model does not support images. please use a model that does.", true},
       {"qwen is not a multimodal model", true},
       {"you uploaded an unsupported image. please make sure your image is valid", false},
       {"this model does not support image/webp", false},
       {"this model does not support images larger than 33177600 pixels", false},
       {"animated images are not supported", false},
       {"external image urls are not supported", false}}));
  ServerError refusal{ModelError::Kind::permanent, words};
  refusal.status = 400;
  refusal.words = words;
  CAPTURE(words);
  CHECK(image_quirks_after(refusal, {}, {1, 10}, 100).value_or(Quirks{}).refuses_images ==
        is_of_all);
}

TEST_CASE("an image that the server refuses stays out, and the others stay in") {
  const std::string api = GENERATE("openai", "anthropic", "responses");
  const StrictProvider server{{.unreadable_image = numbered(2).base64()}, photographs(3)};
  CameraRig rig;
  CHECK(rig.run(*model_at(server, api)).text == "Done.");
  rig.state.add_prompt("More.");
  CHECK(rig.run(*model_at(server, api)).text == "Done.");
  CHECK(server.refusals() == 1);
  CHECK_THAT(server.requests().back().body,
             has(numbered(1).base64()) && has("server refused it") && has(numbered(3).base64()));

  const StrictProvider other{{.unreadable_image = numbered(1).base64()}, Turns{done}};
  rig.state.add_prompt("Another model.");
  CHECK(rig.run(*model_at(other, api)).text == "Done.");
}

TEST_CASE("a refusal that has another cause costs the session no image") {
  const TestServer server{[](const Request& request, Peer& peer) {
    if (request.number < 3) return peer.respond(400, "No.");
    peer.stream(text_reply("Done."));
  }};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  Rig rig;
  rig.state = AgentState{"Look.", {}, {numbered(1)}};
  CHECK(rig.run(model).reason == EndReason::model_error);
  CHECK(rig.run(model).text == "Done.");
  CHECK(pngs_in(server.requests().back()) == 1);
}

TEST_CASE("a refusal that names no image costs the images only if it comes twice") {
  const std::size_t refusals = GENERATE(1U, 2U);
  const TestServer server{[&](const Request& request, Peer& peer) {
    if (request.number < refusals) return peer.respond(400, "Provider returned error");
    peer.stream(text_reply("Done."));
  }};
  ChatCompletionsModel model{{.model = "m", .base_url = server.url()}};
  Rig rig;
  rig.state = AgentState{"Look.", {}, {numbered(1)}};
  CHECK(rig.run(model).text == "Done.");
  CHECK(pngs_in(server.requests().back()) == 2 - refusals);
}

TEST_CASE("the choice of images reads only new messages, and is the one that a resume makes") {
  const Quirks quirks{.max_images = {4, 100'000}};
  std::vector<MessagePtr> history;
  SentImages running;
  for (std::size_t i = 0; i < 40; ++i) {
    // Some requests get no reply.
    if (i % 5 != 0) history.push_back(std::make_shared<Message>(Message{.role = Role::assistant}));
    history.push_back(std::make_shared<Message>(Message{.images = Images(i % 3, numbered(i))}));
    running.choose(history, 0, quirks, "p");
    SentImages resumed;
    resumed.choose(history, 0, quirks, "p");
    for (std::size_t at = 0; at < history.size(); ++at)
      REQUIRE(running.as_sent(*history[at], at).text == resumed.as_sent(*history[at], at).text);
  }
  std::ranges::fill(history, nullptr);
  history.push_back(std::make_shared<Message>(Message{.role = Role::assistant}));
  CHECK_FALSE(running.choose(history, history.size() - 1, quirks, "p"));
}

TEST_CASE("a request holds the latest images that its server takes") {
  const auto [rules, steps, last, refusals] =
      GENERATE(table<ProviderRules, std::size_t, std::size_t, std::size_t>(
          {{{}, 23, 12, 0}, {{.max_images = 3}, 5, 2, 1}, {{.max_body_bytes = 10'000}, 4, 2, 1}}));
  const StrictProvider server{rules, photographs(steps)};
  const std::size_t bytes = rules.max_body_bytes < 20'000 ? 2000 : 10;
  CameraRig rig{camera(false, bytes)};
  CHECK(rig.run(*model_at(server, "responses")).text == "Done.");
  CHECK(server.refusals() == refusals);
  CHECK(pngs_in(server.requests().back()) == last);
  CHECK_THAT(server.requests().back().body,
             has(numbered(steps, bytes).base64()) && has("only so many images"));
}

TEST_CASE("compaction drops the images of old results, and keeps the user's") {
  const StrictProvider server{{}, [](std::size_t number, const Request& request) {
                                const bool is_step = request.parsed().contains("tools");
                                return is_step && number < 14 ? ModelTurn{.tool = "camera"} : done;
                              }};
  const auto model = model_at(server);
  const ContextManager manager{.context_tokens = 12'000};
  CameraRig rig;
  rig.options.context_manager = &manager;
  rig.state = AgentState{"Match this.", {}, {numbered(0)}};
  CHECK(rig.run(*model).text == "Done.");
  CHECK_FALSE(rig.events_of("compacted").empty());
  for (const Request& request : server.requests()) CHECK(pngs_in(request) <= 9);
  CHECK_THAT(server.requests().back().body, has(numbered(0).base64()) && has("to fit the context"));

  CHECK(rig.loop.run(compact(rig.state, *model, rig.tools, rig.all_options())));
  rig.state.add_prompt("More.");
  rig.run(*model);
  CHECK_THAT(server.requests().back().body, has("<summary>") && has(numbered(0).base64()));
}

TEST_CASE("a first prompt with more images than the context holds keeps some") {
  const StrictProvider server{{}, Turns{done}};
  const ContextManager manager{.context_tokens = 6000};
  CameraRig rig;
  rig.options.context_manager = &manager;
  rig.state = AgentState{"Sort these.", {}, Images(10, numbered(1))};
  CHECK(rig.run(*model_at(server)).text == "Done.");
  CHECK(pngs_in(server.requests().at(0)) == 3);
  CHECK_THAT(server.requests().at(0).body, has(R"(Sort these.\n[An image)"));
  CHECK_THROWS_WITH(rig.state.add_prompt("", Images(21, numbered(1))), has("at most 20"));
}

TEST_CASE("a hook that replaces or withholds a result takes its images too") {
  const std::string action = GENERATE("append", "replace", "fail");
  CameraRig rig;
  rig.hooks.register_hook(after_tool("check",
                                     [&](const AfterToolContext& call) {
                                       CHECK(call.images().size() == 1);
                                       if (action == "fail") throw std::runtime_error{"broken"};
                                       return action == "append" ? Amendment::append("Seen.")
                                                                 : Amendment::replace("No.");
                                     },
                                     {.on_failure = OnFailure::block}));
  rig.model.calls("camera").says("Done.");
  rig.run();
  CHECK(rig.state.messages()[2]->images.empty() == (action != "append"));
  CHECK(rig.events_of("tool_finished").at(0).contains("images") == (action == "append"));
}

TEST_CASE("the images of a prompt that a hook blocks go with it") {
  Rig rig;
  rig.hooks.register_hook(
      session_hook(Timing::user_prompt_submit, "text_only", [](const SessionContext& prompt) {
        return prompt.images().empty() ? Guidance::proceed() : Guidance::block("No images.");
      }));
  rig.model.says("Done.");
  rig.state = AgentState{"Look.", {}, {numbered(1)}};
  CHECK(rig.run().reason == EndReason::prompt_blocked);
  rig.state.add_prompt("Then read.");
  rig.run();
  CHECK(rig.state.messages()[0]->images.empty());
}

TEST_CASE("an image is stored once, and comes back with its session", "[store]") {
  Rig rig;
  const Journal journal = each_journal(rig.workspace, true);
  const Image image{sample("small.png")};
  rig.workspace.write("a.png", sample("small.png"));
  rig.model.calls("read_file", {{"path", "a.png"}}).and_calls("read_file", {{"path", "a.png"}});
  rig.model.says("Done.");
  rig.state = AgentState{"Look.", {.journal = journal}, {image, image}};
  rig.run();
  const std::string id = rig.state.session_id();
  rig.state = AgentState{""};

  std::string stored;
  for (const Record& record : rig.loop.run(JournalStore::of(journal)->read(id)).records)
    stored += encode(record);
  CHECK(count_in(stored, image.base64()) == 1);
  CHECK(to_json(rig.loop.run(journal.audit(id)).calls.at(1)).at("images") == to_json({&image, 1}));
  const AgentState again = rig.loop.run(AgentState::resume(journal, id));
  CHECK(again.users_words(0) == "Look.");
  CHECK(again.messages()[0]->images.at(1).base64() == image.base64());
  CHECK(again.messages()[3]->images.at(0).base64() == image.base64());
}

TEST_CASE("a result that waits with its call's changes keeps its images") {
  const HeldResult held = decode_held(encode_held({{.text = "Shot.", .images = {numbered(1)}}}));
  CHECK(held.result.images.at(0).base64() == numbered(1).base64());
}

TEST_CASE("queued and steering messages keep their images", "[store]") {
  HostRig rig;
  const SessionKey key = rig.create();
  const auto send = [&](IfBusy if_busy, std::size_t number, const std::string& token = {}) {
    return rig.host->send(key, {"", if_busy, token, {numbered(number)}});
  };
  rig.send(key, "hold");
  rig.until([&] { return rig.holding == 1; });
  CHECK(rig.loop.run(send(IfBusy::queue, 1, "k")) == rig.loop.run(send(IfBusy::queue, 1, "k")));
  CHECK(rig.refusal(send(IfBusy::queue, 3, "k")) == HostError::Kind::conflict);
  rig.loop.run(send(IfBusy::steer, 2));
  rig.releases = 1;
  rig.finish(key);
  const auto digest_in = [](const json::object& event) {
    return text_at(event.at("images").at(0).as_object(), "sha256");
  };
  CHECK(digest_in(rig.events(key, "steered").at(0)) == numbered(2).digest());
  CHECK(digest_in(rig.events(key, "run_started").at(1)) == numbered(1).digest());
}

TEST_CASE("past a session's limit on images, the model is told of each that is left out") {
  Rig rig;
  rig.tools.add(camera(false, 3'600'000));
  rig.model.calls("camera");
  for (int more = 1; more < 38; ++more) rig.model.and_calls("camera");
  rig.model.says("Done.");
  CHECK(rig.run().status == RunStatus::completed);
  CHECK(rig.results().at(36) == "37");
  CHECK_THAT(rig.results().at(37), has("has its 128 MiB of images"));
  CHECK(rig.state.messages().rbegin()[1]->images.empty());
}

}  // namespace tenter::test
