#include <tenter/journal/evidence.hpp>

#include "signing/signer.hpp"
#include "support/guard_rig.hpp"
#include "support/stores.hpp"

namespace tenter::test {

TEST_CASE("statements that share a signature each verify alone") {
  const PrivateKey key{std::string(32, 'k')};
  Strings statements(GENERATE(1, 2, 3, 7, 16, 21));
  for (int number = 0; std::string & statement : statements) statement = std::to_string(++number);
  const Strings lines = sign_statements(statements, key);

  REQUIRE(lines.size() == statements.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    SignedLine line = SignedLine::parse(lines[i]).value();
    CHECK(line.statement == statements[i]);
    CHECK(line.is_signed_by(key.public_key()));
    CHECK((line.signature == SignedLine::parse(lines[0]).value().signature) == (i < 16));
    line.statement = "0";
    CHECK(!line.is_signed_by(key.public_key()));
  }
}

TEST_CASE("a long run is signed as it goes, and is read in pages") {
  Rig rig;
  const Scratch folder;
  const auto store = JournalStore::of(each_journal(folder, false));
  const Journal journal = JournalStore::as_journal(store);
  rig.loop.run(store->append("s", 0, {{record::Opened{}}, {record::RunStarted{}}}));
  for (int length = 2; length < 302; length += 50)
    rig.loop.run(store->append("s", length, std::vector<Record>(50, {record::Noted{"A note."}})));

  const VerifyOptions trusted{rig.loop.run(public_keys(journal))};
  const Verification found =
      verify_export(rig.loop.run(export_session(journal, "s")), trusted).verification;
  CHECK(found.is_signed());
  CHECK_THROWS_AS(rig.loop.run(export_session(journal, "s", 1000)), ExportRefused);
  rig.loop.run(store->append("s", 302, {{record::Noted{}}}));
  const Verification later = rig.loop.run(verify_session(journal, "s", trusted));
  REQUIRE(later.unsigned_records.size() == 1);
  CHECK(later.unsigned_records[0].first == 303);
}

TEST_CASE("a change to any byte of an export is damage") {
  Rig rig;
  const Scratch folder;
  const Journal journal = Journal::sqlite(folder / "journal.db");
  rig.state = AgentState{"Go.", {.journal = journal}};
  rig.model.says("Done.");
  rig.run();
  const VerifyOptions trusted{rig.loop.run(public_keys(journal))};
  const std::string text = rig.loop.run(export_session(journal, rig.state.session_id()));

  REQUIRE(verify_export(text, trusted).verification.is_signed());
  for (std::size_t i = 0; i < text.size(); ++i) {
    std::string changed = text;
    changed[i] = static_cast<char>(changed[i] + 1);
    if (verify_export(changed, trusted).verification.damage.empty()) FAIL("byte " << i);
  }
}

TEST_CASE("an old session that is imported after a checkpoint is reported as a copy") {
  if (!test_cluster()) {
    skip_because("./dev interop and ./dev sanitize start PostgreSQL");
    return;
  }
  Rig rig;
  const Scratch folder;
  const Journal old = Journal::sqlite(folder / "journal.db", {.enabled = false});
  rig.state = AgentState{"Go.", {.journal = old}};
  rig.model.says("Done.");
  rig.run();
  const std::string id = std::exchange(rig.state, AgentState{"Another."}).session_id();
  const Journal source = Journal::sqlite(folder / "journal.db", {folder / "keys"});
  const Journal target = Journal::postgres(new_database(), {.signing = {folder / "keys"}});
  const VerifyOptions trusted{.checkpoint = rig.loop.run(take_checkpoint(target))};
  CHECK(rig.loop.run(old.sessions()).size() == 1);  // Its claim has gone by then.
  REQUIRE(rig.loop.run(target.import_from(source)).copied == 1);

  const Verification found = rig.loop.run(verify_session(target, id, trusted));
  CHECK(found.change == Verification::Change::added);
  REQUIRE(found.unsigned_records.size() == 1);
  CHECK(found.unsigned_records[0].reason == UnsignedRecords::Reason::copied);
}

TEST_CASE("with no folder for a key, only a journal that was never signed is written") {
  Signer unsigned_so_far{{}, {}};
  unsigned_so_far.note_missing_key(false);
  CHECK(unsigned_so_far.private_file().empty());
  CHECK(!unsigned_so_far.signs());

  Signer signed_before{{}, {}};
  signed_before.note_missing_key(true);
  CHECK(signed_before.signs());
  CHECK_THROWS_AS(signed_before.key(), JournalError);
}

TEST_CASE("a program's default sandbox hides the key of a journal in the workspace") {
  if (!sandbox_works()) return;
  Rig rig;
  const fs::path root = rig.workspace.root();
  rig.tools = standard_tools(Workspace{root});
  rig.state = AgentState{"Go.", {.journal = Journal::sqlite(root / "state/journal.db")}};
  rig.model.calls("run_command", {{"command", "find . -type f"}}).says("Done.");
  rig.run();
  REQUIRE(exists(root / "state/journal-keys/private.tenter-key"));
  CHECK_THAT(rig.results().at(0), has("journal.db") && !has("private"));
}

}  // namespace tenter::test
