opset: 27
plugin_dirs: [build/packs]
