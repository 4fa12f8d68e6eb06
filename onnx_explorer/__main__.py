from onnx_explorer.cli import main

main()
