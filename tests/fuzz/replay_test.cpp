#include "fuzz/targets.hpp"
#include "support/support.hpp"

namespace tenter::test {

TEST_CASE("the fuzzers' seeds and findings meet no fault") {
  const LogCapture log;
  for (const fuzz::Target& target : fuzz::targets()) {
    for (const fs::path& file :
         fs::directory_iterator{fs::path{TENTER_SOURCE_DIR "/tests/data/fuzz"} / target.name}) {
      INFO(file);
      CHECK_NOTHROW(target.run(read_bytes(file)));
    }
  }
}

}  // namespace tenter::test
