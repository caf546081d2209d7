#include "examples/tutorial/file_keeper.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/scratch.h"

namespace keelson::controllers {
namespace {

using test::must;

// BEGIN shown in the docs
Result<std::string> file_story(Mishap* mishap) {
  const Files files;
  const Path folder = Path(testing::TempDir()) / fmt::format("files-{}", getpid());
  KEELSON_TRY(files.make_directories(folder));
  const auto make = [&] { return Controllers{std::make_shared<FileKeeper>(folder)}; };
  KEELSON_LET(bed, Testbed::open({.controllers = make, .mishap = mishap}));

  KEELSON_TRY(bed->objects<File>().create(Resource<File>("motd", {.text = "hello"})));
  KEELSON_TRY(bed->run_to_rest());
  KEELSON_TRY(files.replace(folder / "motd", "drift"));
  KEELSON_TRY(bed->run_to_rest());
  EXPECT_EQ(files.read(folder / "motd").value_or(""), "hello");

  KEELSON_TRY(bed->objects<File>().remove("motd"));
  KEELSON_TRY(bed->run_to_rest());
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  KEELSON_TRY(files.remove_all(folder));
  KEELSON_LET(left, bed->objects<File>().list());
  return fmt::format("{} objects", left.size());
}

TEST(FileKeeper, survives_a_crash_before_and_after_every_step) {
  const Result<int> moments = check_every_moment(Mishap::Kind::crash, file_story);
  EXPECT_TRUE(moments) << moments.error().message;
}
// END shown in the docs

std::string between(const std::string& file, std::string_view from, std::string_view to) {
  const std::string text = test::read_file(test::source_dir() / file);
  const size_t begin = text.find(from) + from.size();
  return text.substr(begin, text.find(to, begin) - begin);
}

TEST(Tutorial, shows_the_code_that_is_built) {
  const std::string page = test::read_file(test::source_dir() / "docs/controllers.md");
  const std::string controller =
      between("examples/tutorial/file_keeper.h", "namespace keelson::controllers {\n\n",
              "\n}  // namespace");
  EXPECT_THAT(page, testing::HasSubstr("```cpp\n" + controller + "```"));
  EXPECT_LE(std::ranges::count(controller, '\n'), 40);
  const std::string story = between("tests/examples/tutorial_test.cc", "in the docs\n", "// END");
  EXPECT_THAT(page, testing::HasSubstr("```cpp\n" + story + "```"));
  EXPECT_THAT(page, testing::HasSubstr(
                        between("examples/tutorial/main.cc", "return 2;\n  }\n", "  if (!plane)")));
}

}  // namespace
}  // namespace keelson::controllers
