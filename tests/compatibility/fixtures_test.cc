// Whatever a release has written must open, whole, in every later one. Never make a fixture again.
#include <absl/strings/escaping.h>
#include <gmock/gmock.h>

#include "controllers/plane/control_plane.h"
#include "tests/support/check.h"
#include "tests/support/child.h"

namespace keelson::test {
namespace {

using resource::Json;
using resource::member;

std::vector<std::string> releases() {
  std::vector<std::string> found;
  for (const auto& file :
       std::filesystem::directory_iterator(source_dir() / "tests/compatibility")) {
    if (file.path().extension() == ".gz") found.push_back(file.path().stem().stem());
  }
  return found;
}

std::string decoded(const Json& base64) {
  std::string bytes;
  EXPECT_TRUE(absl::Base64Unescape(base64.get<std::string>(), &bytes));
  return bytes;
}

int64_t number(const Json& entry, const char* name) { return std::stoll(entry.value(name, "0")); }

// Whether `whole` has every member that `part` has, at any depth.
bool includes(const Json& whole, const Json& part) {
  if (part.is_array()) return whole.is_array() && std::ranges::equal(whole, part, includes);
  if (!part.is_object()) return whole == part;
  for (const auto& [name, value] : part.items()) {
    if (!includes(member(whole, name), value)) return false;
  }
  return true;
}

class Release : public testing::TestWithParam<std::string> {
 protected:
  Release() {
    run_ok({{"tar", "-xzf", source_dir() / "tests/compatibility" / (GetParam() + ".tar.gz"),
             "--no-same-owner", "-C", scratch.path()}});
    listed = Json::parse(read_file(scratch / "listing.json")).at("kvs");
  }

  void expect_whole(const Path& directory, bool same_revisions) const {
    const auto plane = must(ControlPlane::open({.data_dir = directory, .passive = true}));
    for (const Json& wanted : listed) {
      const std::string key = decoded(wanted["key"]);
      SCOPED_TRACE(key);
      const std::optional<Entry> entry = must(plane->store().get(key));
      ASSERT_TRUE(entry);
      EXPECT_EQ(entry->value, decoded(wanted["value"]));
      EXPECT_EQ(entry->version, number(wanted, "version"));
      EXPECT_EQ(entry->create_revision.value, number(wanted, "create_revision"));
      EXPECT_EQ(entry->lease.value, number(wanted, "lease"));
      EXPECT_EQ(entry->mod_revision.value == number(wanted, "mod_revision"), same_revisions);
      if (key.starts_with("/keelson/resources/")) expect_served(plane->client(), entry->value);
    }
    EXPECT_FALSE(must(plane->store().get("/app/erased")));
    EXPECT_THAT(must(plane->store().lease({7}, true)).keys, testing::ElementsAre("/app/leased"));
  }

  // Today's schemas must drop nothing that was stored.
  static void expect_served(resource::Client& client, const std::string& bytes) {
    Json stored = Json::parse(bytes);
    stored["metadata"].erase("schema");
    const auto kinds = client.discover().value();
    const auto kind = std::ranges::find_if(kinds, [&](const resource::KindInfo& one) {
      return one.kind == stored.value("kind", "") &&
             one.type.api_version() == stored.value("apiVersion", "");
    });
    ASSERT_NE(kind, kinds.end());
    const auto served = client.get({kind->type, std::string(resource::namespace_of(stored)),
                                    std::string(resource::name_of(stored))});
    ASSERT_TRUE(served) << served.error().message;
    EXPECT_TRUE(includes(*served, stored)) << *served << "\n" << stored;
  }

  void expect_restores(const std::string& source) const {
    run_ok({{keelson_binary(), "verify", scratch / source}});
    run_ok({{keelson_binary(), "restore", scratch / source, "--data-dir", scratch / "restored"}});
    expect_whole(scratch / "restored", false);
  }

  ScratchDir scratch;
  Json listed;
};

TEST_P(Release, data_directory_opens_with_its_history) {
  expect_whole(scratch / "data", true);
  const std::string history =
      run_ok({{keelson_binary(), "history", "--prefix", "/app/", "--data-dir", scratch / "data"}});
  EXPECT_THAT(history, testing::ContainsRegex("first.*gone.*second"));
}

TEST_P(Release, backup_restores) { expect_restores("backup.db"); }

TEST_P(Release, archive_restores) { expect_restores("archive"); }

INSTANTIATE_TEST_SUITE_P(Fixtures, Release, testing::ValuesIn(releases()));

}  // namespace
}  // namespace keelson::test
