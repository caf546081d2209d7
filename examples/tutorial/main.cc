// Serves the File kind on DATA_DIR/keelson.sock, and keeps FOLDER as the Files say.
#include "controllers/plane/control_plane.h"
#include "examples/tutorial/file_keeper.h"

int main(int count, char** words) {
  if (count != 3) {
    fmt::print(stderr, "usage: file_keeper DATA_DIR FOLDER\n");
    return 2;
  }
  const auto keeper = std::make_shared<keelson::controllers::FileKeeper>(words[2]);
  const auto plane = keelson::ControlPlane::open({.data_dir = words[1], .controllers = {keeper}});
  if (!plane) {
    fmt::print(stderr, "{}\n", plane.error().message);
    return 1;
  }
  fmt::print(stderr, "Serving. Press Enter to stop.\n");
  std::getchar();
}
