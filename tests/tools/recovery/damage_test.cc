#include <set>

#include "store/faults/fault_files.h"
#include "tests/tools/recovery/fixture.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

// A store that was killed, with table files from a restore and a log from its last run.
class Damaged : public Commands {
 protected:
  void SetUp() override {
    start();
    put("restored", "a value in a table file");
    run_ok(keelson({"backup", backup}));
    server->stop();
    run_ok(keelson({"restore", backup, "--replace"}));
    server->start();
    for (int index = 0; index < 300; ++index) {
      const std::string key = std::to_string(index);
      written[key] = std::stoll(put(key, fmt::format("value {} {:500}", index, "")));
    }
    server->stop(SIGKILL);
  }

  // The last file in the store whose name has `part` in it.
  [[nodiscard]] Path file_with(const std::string& part) const {
    Path found;
    for (const auto& [name, hash] : files_under(store_path(data))) {
      if (name.find(part) != std::string::npos) found = store_path(data) / name;
    }
    return found;
  }

  [[nodiscard]] std::pair<Path, uint64_t> place_in_log(const std::string& text) const {
    for (const auto& file : std::filesystem::recursive_directory_iterator(store_path(data))) {
      const size_t at = file.path().extension() == ".log" ? read_file(file).find(text) : text.npos;
      if (at != text.npos) return {file.path(), at};
    }
    throw std::runtime_error("no log holds " + text);
  }

  std::map<std::string, int64_t> written;
};

TEST_F(Damaged, verify_finds_a_flipped_bit_in_each_kind_of_file_and_changes_nothing) {
  std::vector<std::pair<Path, uint64_t>> places = {place_in_log("value 150 ")};
  for (const char* kind : {"FORMAT", "HEAD", "INDEX", "CURRENT", "MANIFEST", ".sst"}) {
    places.emplace_back(file_with(kind), 10);
  }
  for (const auto& [file, offset] : places) {
    SCOPED_TRACE(file);
    must(flip_bit(file, offset));
    const auto before = files_under(data);
    EXPECT_THAT(refusal({"verify"}), HasSubstr("--salvage"));
    EXPECT_EQ(files_under(data), before);
    must(flip_bit(file, offset));
    EXPECT_THAT(run_ok(keelson({"verify"})), HasSubstr("is sound: 301 keys"));
  }
}

TEST_F(Damaged, salvage_reports_exactly_the_writes_that_are_lost) {
  const auto [log, offset] = place_in_log("value 150 ");
  must(flip_bit(log, offset));
  EXPECT_THAT(refusal({"restore", data, "--replace"}), HasSubstr("--salvage"));
  const Json report = keelson_json({"restore", data, "--replace", "--salvage"});

  std::set<int64_t> reported;
  for (const Json& loss : report["lost"]) {
    for (int64_t lost = loss["first"]; lost <= loss["last"]; ++lost) reported.insert(lost);
  }
  server->start();
  const Values left = served_values();
  std::set<int64_t> missing;
  for (const auto& [key, revision] : written) {
    if (!left.contains(key)) missing.insert(revision);
  }
  EXPECT_EQ(reported, missing);
  EXPECT_TRUE(missing.contains(written["150"]));
  EXPECT_TRUE(left.contains("restored") && left.contains("299"));
  EXPECT_GT(report["revision"], written["299"]);
}

}  // namespace
}  // namespace keelson::test
