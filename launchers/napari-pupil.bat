@echo off
rem Double-click on Windows. This fetches uv, which runs launch.py with a Python.
setlocal
if not defined NAPARI_PUPIL_HOME set "NAPARI_PUPIL_HOME=%LOCALAPPDATA%\napari-pupil-program"
set "UV_UNMANAGED_INSTALL=%NAPARI_PUPIL_HOME%\uv"
set "UV_CACHE_DIR=%NAPARI_PUPIL_HOME%\cache"
set "UV_PYTHON_INSTALL_DIR=%NAPARI_PUPIL_HOME%\python"
rem Trust the system's certificates, as a hospital's proxy requires. Older uvs use the second name.
set "UV_SYSTEM_CERTS=true"
set "UV_NATIVE_TLS=true"
set "PATH=%UV_UNMANAGED_INSTALL%;%PATH%"

set "PROBLEM=Unpack the whole download, and leave this launcher in its folder."
if not exist "%~dp0launch.py" goto failed

where /q uv
if not errorlevel 1 goto launch
echo Fetching uv, which installs Python and napari-pupil.
powershell -NoProfile -ExecutionPolicy Bypass -Command "irm https://astral.sh/uv/install.ps1 | iex"
set "PROBLEM=uv could not be fetched. The cause is above."
if not exist "%UV_UNMANAGED_INSTALL%\uv.exe" goto failed

:launch
rem An x64 Python on ARM computers too: napari's dependencies are not all built for ARM.
uv run --no-project --python cpython-3.13-windows-x86_64-none "%~dp0launch.py" %*
if %errorlevel% equ 0 exit /b 0
set "PROBLEM=napari-pupil stopped. The cause is above."

:failed
echo %PROBLEM%
pause
exit /b 1
