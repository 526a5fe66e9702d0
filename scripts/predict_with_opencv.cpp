// Inspect photos with a portable export, using only OpenCV:
//   g++ -O2 -std=c++17 predict_with_opencv.cpp -o inspect $(pkg-config --cflags --libs opencv5)
//   ./inspect portable/washer PHOTO...
// The first argument is the export's path without .onnx or .json. The exit code is 1 if a photo is unreadable.
#include <iostream>
#include <string>

#include <opencv2/dnn.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

// The weights of Pillow's BILINEAR along one axis. Those of cv::resize differ, which would move the scores.
static cv::Mat weights(int from, int to) {
  cv::Mat matrix(to, from, CV_32F);
  const float step = float(from) / to, reach = std::max(step, 1.f);
  for (int i = 0; i < to; i++) {
    for (int j = 0; j < from; j++)
      matrix.at<float>(i, j) = std::max(0.f, 1 - std::abs(j + .5f - (i + .5f) * step) / reach);
    matrix.row(i) /= cv::sum(matrix.row(i))[0];
  }
  return matrix;
}

int main(int count, char** arguments) {
  if (count < 3) return std::cerr << "Usage: inspect EXPORT PHOTO...\n", 2;
  const std::string model = arguments[1];
  const cv::FileStorage facts(model + ".json", cv::FileStorage::READ);
  cv::dnn::Net network = cv::dnn::readNetFromONNX(model + ".onnx");
  int status = 0;
  for (int number = 2; number < count; number++) {
    cv::Mat photo = cv::imread(arguments[number]), planes[3];
    if (photo.empty()) {
      std::cout << arguments[number] << "\t\tdefective\n";
      status = 1;
      continue;
    }
    const cv::Mat down = weights(photo.rows, facts["height"]), across = weights(photo.cols, facts["width"]);
    photo.convertTo(photo, CV_32F);
    cv::split(photo, planes);
    for (cv::Mat& plane : planes) plane = cv::Mat(down * plane) * across.t();
    cv::merge(planes, 3, photo);
    network.setInput(cv::dnn::blobFromImage(photo, 1, {}, {}, /* BGR to RGB */ true));
    const float score = network.forward("score").ptr<float>()[0];
    const bool good = score <= float(facts["threshold"]);  // False for a score that is not a number.
    std::cout << arguments[number] << '\t' << score << '\t' << (good ? "good" : "defective") << '\n';
  }
  return status;
}
